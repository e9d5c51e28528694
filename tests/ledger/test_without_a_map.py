"""What an ELF alone must not be taken to say."""

from tests.support.firmware import SCRIPT, assert_tiles, build, item_named
from west_memreport import analyze

UNSIZED = '__asm__(".section {0}, \\"a\\"; .global {1}; .type {1}, %object; {1}: {2}; .text");'


def test_an_empty_object_is_not_charged_for_what_follows(tmp_path):
    source = UNSIZED.format(".rodata.a", "marker", ".size marker, 0")
    source += UNSIZED.format(".isr_vector", "vectors", ".fill 16, 4, 1")
    source += 'extern char marker[]; const char *main(int i) { return i ? marker : "%s"; }'
    script = SCRIPT.replace(".text :", ".isr_vector : { KEEP(*(.isr_vector)) } > FLASH .text :")
    built = build(tmp_path, {"main.c": source.replace("%s", "p" * 3000)}, script=script)
    built.map.unlink()
    (image,) = analyze(built.elf).images

    assert_tiles(image)
    assert "marker" not in {item.name for item in image.items}
    assert sum(item.size for item in image.items if item.kind == "string") == 3001
    assert item_named(image, "vectors").size == 64
