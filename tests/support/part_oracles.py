"""What GDB and addr2line say is inside each symbol, held against what `show` says."""

import json
import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tests.support.needs import run, tool
from west_memreport.analysis.parts.names import bare_name, source_name


class Agreement(NamedTuple):
    same: list[str]
    different: list[tuple]
    unknown: list[str]
    """The other tool has nothing for these."""


def gdb_layouts(elf, items, types):
    wanted = {
        "types": list(types),
        "names": sorted(
            {n for i in items if i.kind != "code" for n in (source_name(i), bare_name(i.name))}
        ),
        "functions": [(i.address, i.size) for i in items if i.kind == "code"],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "wanted").write_text(json.dumps(wanted))
        script = Path(__file__).with_name("gdb_layouts.py")
        command = (tool("gdb-multiarch"), "-nx", "-batch", "-readnow", elf, "-x", script)
        done = run(*command, env={**os.environ, "WANTED": f"{folder}/wanted"})
    return json.loads(done.stdout.partition("\nLAYOUTS")[2] or done.stderr)


def flattened(members, path=""):
    for member in members:
        if member.name != "(past its type)":
            is_base = member.type == "base class"
            here = f"{path}.{'(base)' if is_base else member.name or ''}"
            bits = None if is_base else member.bits or 8 * member.size
            if member.type.endswith("[]"):  # GDB has only the type, where it takes no room.
                bits = 0
            yield [here, 8 * member.offset + (member.first_bit or 0), bits]
            yield from flattened(member.members, here)


def compare_layouts(analysis, elf):
    parts, found = analysis.parts, Agreement([], [], [])
    matches = {item: parts.match(item) for item in parts.program.symbols if item.kind != "code"}
    # To GDB a queue or a slab is only bytes, so it is asked for the type that we say they hold.
    pools = {i: m.type.partition(" of ")[2] for i, m in matches.items() if " of " in (m.type or "")}
    theirs = gdb_layouts(elf, parts.program.symbols, pools.values())
    for item, match in matches.items():
        names = (source_name(item), *item.aliases)
        layout = next(filter(None, (theirs.get(f"{item.address} {n}") for n in names)), None)
        layout = theirs[pools[item]] if item in pools else layout
        if not layout:
            found.unknown.append(item.name)
        elif match.type and sorted(flattened(match.members), key=str) == sorted(layout[1], key=str):
            found.same.append(item.name)
        else:
            found.different.append((item.name, list(flattened(match.members)), layout))
    return found


def inline_chains(addr2line, elf, addresses):
    """The functions at each address, from the innermost out."""
    text = "".join(f"{address:#x}\n" for address in addresses)
    chains, lines = {}, iter(run(addr2line, "-aifC", "-e", elf, input=text).stdout.splitlines())
    for line in lines:
        if line.startswith("0x"):
            chain = chains[int(line, 16)] = []
        else:
            chain.append(line.replace("> ", ">"))
            next(lines)
    return chains


def compare_inlining(analysis, elf, addr2line):
    parts, found = analysis.parts, Agreement([], [], [])
    functions = [item for item in parts.program.symbols if item.kind == "code"]
    steps = {item: range(item.address, item.address + item.size, 2) for item in functions}
    chains = inline_chains(addr2line, elf, (at for step in steps.values() for at in step))
    for item in functions:
        match, sizes, own = parts.match(item), Counter(), Counter()
        for chain in (chains[address] for address in steps[item]):
            sizes.update(dict.fromkeys(chain[:-1], 2))
            own.update(dict.fromkeys(chain[:-1][:1], 2))
        theirs = {name: (size, own[name]) for name, size in sizes.items()}
        ours = {one.function.replace("> ", ">"): (one.size, one.own) for one in match.inlined}
        assert sum(line.size for line in match.lines) == item.size, item.name
        assert match.own is None or match.own + sum(o.own for o in match.inlined) == item.size
        if ours == theirs:
            found.same.append(item.name)
        else:
            hosts = {chains[address][-1] for address in steps[item]}
            found.different.append((item.name, hosts, ours.items() ^ theirs.items()))
    return found
