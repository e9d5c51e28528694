"""Each kind of advice on the data logger, as its user would apply it."""

import re


def zeros(source, advice):
    assert "set rate, gain, magic in code" in advice.how
    initialiser = re.search(r"struct spectrum spectrum = \{(.*?)\};", source)
    settings = "".join(f"spectrum{one.strip()};" for one in initialiser[1].split(","))
    source = source.replace(initialiser[0], "struct spectrum spectrum;")
    return source.replace("void *spare;", f"void *spare; {settings}")


def const(source, advice):
    lines = source.split("\n")
    number = int(advice.source.rpartition(":")[2]) - 1
    lines[number] = f"const {lines[number]}"
    return "\n".join(lines)


def padding(source, advice):
    name = re.match(r"struct \w+", advice.what)[0]
    order = re.match(r"Order its members: (.*?)\. ", advice.how)[1].split(", ")
    body = re.search(name + r" \{(.*?)\};", source, re.S)[1]
    members = {re.search(r"(\w+)\s*(\[.*\]|:.*)?$", m)[1]: m for m in body.split(";")[:-1]}
    assert sorted(order) == sorted(members)
    return source.replace(body, "".join(f"{members[name]};" for name in order) + "\n")


def inlining(source, advice):
    return source.replace("static ALWAYS_INLINE", "static __attribute__((noinline))")


def double(source, advice):
    source = re.sub(r"\b\d+\.\d+\b", r"\g<0>f", re.sub(r"\bdouble\b", "float", source))
    return re.sub(r"\b(pow|sin)\(", r"\1f(", source)


EDITS = {edit.__name__: edit for edit in (zeros, const, padding, inlining, double)}
