"""A model in a symbol or a section that has room for a larger one."""

import pytest

from tests.support import model_firmware, zoo
from tests.support.model_firmware import array, link, tflite_micro
from west_memreport.analysis.models.advice import savings
from west_memreport.pipeline.analyzer import analyze
from west_memreport.pipeline.models import fit_report

SLOT = 8192
RUNTIME = "char arena[20000];" + tflite_micro(("FULLY_CONNECTED", 4), ("TANH", 4))


def dense(width):
    net = zoo.Net()
    return net.end(net.dense(net.input(1, width), 16))


FACTORY = dense(128)


def in_symbol(folder, data, size=SLOT):
    return link(folder, array("net", data.ljust(size, b"\0")) + RUNTIME)


def flash_change(folder, data, elf):
    (folder / "new.tflite").write_bytes(data)
    report = fit_report(folder / "new.tflite", (), None, analyze(elf), elf, None)
    return report.images[0].models[0].fit.regions[0]


def test_nothing_is_spare_beside_a_slot(tmp_path):
    assert len(savings(analyze(in_symbol(tmp_path, FACTORY, 0)).images[0])) == 2
    (image,) = analyze(in_symbol(tmp_path, FACTORY)).images
    assert not savings(image) and "net has 8,192 B" in image.inference.unseen_models[0]


@pytest.mark.parametrize("width", [8, 256, 1024], ids=["smaller", "larger", "beyond the slot"])
def test_flash_changes_as_it_does_in_a_link(tmp_path, width):
    before, after = in_symbol(tmp_path / "a", FACTORY), in_symbol(tmp_path / "b", dense(width))
    old, new = (analyze(elf).images[0].region("FLASH").used for elf in (before, after))
    assert flash_change(tmp_path, dense(width), before).delta == new - old


def test_a_section_can_be_the_slot(tmp_path, monkeypatch):
    section = f"  .slot : {{{{ *(.rodata.net) . = {SLOT}; }}}} > FLASH\n  .rodata :"
    script = model_firmware.SCRIPT.replace("  .rodata :", section)
    monkeypatch.setattr(model_firmware, "SCRIPT", script)
    elf = in_symbol(tmp_path, FACTORY, 0)
    assert not savings(analyze(elf).images[0])
    assert flash_change(tmp_path, dense(256), elf).most == 0


def test_other_data_after_the_model_is_not_free_room(tmp_path):
    elf = in_symbol(tmp_path, FACTORY + b"\0" * 100 + b"calibration")
    assert flash_change(tmp_path, dense(256), elf).most >= len(dense(256)) - len(FACTORY)
    assert flash_change(tmp_path, dense(8), elf).least == 0
