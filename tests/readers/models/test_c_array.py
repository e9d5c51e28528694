import random
from dataclasses import replace

import pytest

from tests.support import programs, zoo
from west_memreport.analysis.models.inputs import read_models
from west_memreport.base.errors import InputError

STRIPES = zoo.stripe_model()


def listed(data, form="0x{:02x}"):
    rows = (data[start : start + 12] for start in range(0, len(data), 12))
    return ",\n".join("  " + ", ".join(map(form.format, row)) for row in rows)


def escaped(data):
    rows = (data[start : start + 20] for start in range(0, len(data), 20))
    return "\n".join('"' + "".join(f"\\x{byte:02x}" for byte in row) + '"' for row in rows)


FORMS = {
    "xxd": f"unsigned char net[] = {{\n{listed(STRIPES)}\n}};\nunsigned int net_len = {len(STRIPES)};\n",
    "converter": f'// A "model" {{\n#include "net.h"\nalignas(16) const unsigned char net[] DATA_ALIGN_ATTRIBUTE = {{\n{listed(STRIPES, "{:#x}")},}};',
    "attribute": f"const int shape[2] = {{16, 1000}};\nconst uint8_t net[NET_SIZE] __attribute__((aligned(16))) = {{ /* }} */ {listed(STRIPES, '{}u')} // end\n}};",
    "signed": f"const signed char net[] {{{listed([b - 256 * (b > 127) for b in STRIPES], '(char) {}')}}};",
    "strings": f"const char net[] =\n{escaped(STRIPES)};",
    "included": listed(STRIPES) + ",\n",
}


def read(tmp_path, text, name="net.cc", **options):
    (tmp_path / name).write_text(text, **options)
    return read_models(tmp_path / name)[0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_array_gives_what_its_file_does(tmp_path, form, encoding):
    (tmp_path / "net.tflite").write_bytes(STRIPES)
    found = read(tmp_path, FORMS[form], encoding=encoding, newline="\r\n")
    assert [model.lacks_const for model in found] == [form == "xxd"]
    plain = [replace(model, lacks_const=False, notes=()) for model in found]
    assert plain == read_models(tmp_path / "net.tflite")[0]


@pytest.mark.parametrize(
    ("start", "lacks_const"),
    [
        ("#define ALIGN const\nconst int n = 1;\nstatic char net[]", True),
        ("const int shape[] = {1};\n// const\nnamespace a { char net[]", True),
        ("char const\nnet[]", False),
        ("constexpr char net[]", False),
        ('char net[] __attribute__((section("network_model_sec")))', False),
    ],
    ids=range(5),
)
def test_an_array_that_would_be_in_ram_gets_a_note(tmp_path, start, lacks_const):
    (model,) = read(tmp_path, f"{start} = {{{listed(STRIPES)}}};")
    assert any("declare it const" in note for note in model.notes) == lacks_const


def test_each_array_that_is_a_model_is_named_after_itself(tmp_path):
    text = FORMS["xxd"] + f"char model_pte[] = {{{listed(programs.dense())}}};"
    first, second = read(tmp_path, text, "both.h")
    assert (second.name, second.format) == ("model_pte", "executorch")
    assert replace(first, name="net") == read(tmp_path, FORMS["xxd"])[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("extern const unsigned char net[];", "name the file that defines the array"),
        ('const char net[] = {\n#include "net.inc"\n};', "name the file that it includes"),
        (FORMS["xxd"][:3000], "array net that has no closing brace"),
        (f"char net[] = {{{listed(STRIPES[:900])}}};", "array net that is cut off"),
        (f"char net[] = {{{listed(STRIPES[:24])}, 0x1g}};", "'0x1g' where byte 24 should be"),
        ("int main() { return 0; }", "no array of bytes"),
        (FORMS["strings"][:3000], "array net that is cut off inside a string"),
        (FORMS["strings"][:-1], "array net that is cut off after a string"),
        ("char a[] = {1};" * 20_001, "limit of 20,000 arrays"),
    ],
    ids=range(9),
)
def test_says_what_is_wrong_with_a_source_file(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"net.cc: .*{cause}"):
        read(tmp_path, text)


def test_a_large_model_that_is_cut_inside_its_string_is_refused(tmp_path):
    """A search from each of its quotes to the end would take minutes."""
    data = b"\x1c\0\0\0TFL3" + random.Random(1).randbytes(1_000_000)
    text = "".join('\\"' if byte == 34 else f"\\{byte:03o}" for byte in data)
    with pytest.raises(InputError, match="m is cut off inside a string"):
        read(tmp_path, f'const unsigned char m[] = "{text}')
