from dataclasses import replace

import pytest

from tests.support import programs, zoo
from west_memreport.pipeline.models import changes_report, model_report
from west_memreport.records.models import Arena, Fit, Inference, Kernel, Npu, RegionFit
from west_memreport.render.model import render_models


def report_of(tmp_path, data, name="net.tflite", **changes):
    (tmp_path / name).write_bytes(data)
    report = model_report(tmp_path / name, (), None)
    (image,) = report.images
    image = replace(image, models=(replace(image.models[0], **changes),))
    return replace(report, images=(image,))


def chain(length):
    net = zoo.Net()
    x = net.input(1, 64)
    for _ in range(length):
        x = net.op("RELU", [x])
    return net.end(net.dense(x, 4))


def test_a_model_file_opens_on_its_model_with_every_tied_layer_marked(show, tmp_path):
    page = show(report_of(tmp_path, chain(3)))
    assert page.locator(".chart p").first.inner_text() == "Peak: 128 B at layers 0, 1, 2"
    assert page.locator(".chart").first.locator(".column.peak").count() == 3
    assert page.locator(".badge.peak").count() == 3


def test_the_arenas_parts_add_up(show, tmp_path):
    for name, data in (("net.tflite", zoo.stripe_model()), ("net.pte", programs.delegated())):
        page = show(report_of(tmp_path, data, name))
        sizes = page.locator(".comparison", has_text="Arena").locator("[data-bytes]").all()
        *parts, total = (int(size.get_attribute("data-bytes")) for size in sizes)
        assert sum(parts) == total and len(parts) >= 3
    assert "1,600 B" in page.inner_text("[data-table=delegates]")
    assert "CONFIG_EXECUTORCH_TEMP" in page.inner_text("[data-table=pools]")


def test_velas_rows_are_not_called_the_models_layers(show, tmp_path):
    (model,) = report_of(tmp_path, chain(3)).images[0].models
    rows = tuple(replace(layer, npu_operator="Clamp") for layer in model.layers * 2)
    page = show(report_of(tmp_path, chain(3), layers=rows, npu=Npu(sram_bytes=200)))
    figures = page.inner_text(".figures")
    assert "in 4 layers, run as 8 operations of Vela" in figures
    assert "arena on the cpu alone" in figures.lower()


def test_a_clicked_layer_is_not_under_the_header(show, tmp_path):
    page = show(report_of(tmp_path, chain(70)))
    for number in (70, 10):
        page.locator(".column").nth(number).dispatch_event("click")
    header = page.locator("[data-table=layers] thead").bounding_box()
    assert page.locator("tr.chosen").bounding_box()["y"] >= header["y"] + header["height"] - 1


def test_the_fit_comes_first_with_its_reasons_and_each_regions_verdict(show, tmp_path):
    regions = (RegionFit("FLASH", 900, 100, 700, 100, None), RegionFit("RAM", 90, 10, 70, 10, True))
    fit = Fit("app", None, None, regions, reasons=("FLASH is too close to call.",))
    page = show(report_of(tmp_path, chain(1), fit=fit))
    text = page.locator(".card:visible").first.inner_text()
    assert text.index("is unknown") < text.index("too close") < text.index("Region")
    assert page.locator("[data-key=fits]").all_inner_texts() == ["unknown", "yes"]


def test_shows_kernels_and_changes(show, tmp_path):
    report = report_of(tmp_path, chain(1), missing_operators=("RELU",))
    inference = Inference(
        kernels=(Kernel("MUL", False, {"FLASH": 3000}),), unused_kernel_bytes={"FLASH": 3000}
    )
    page = show(replace(report, images=(replace(report.images[0], inference=inference),)))
    assert page.inner_text("[data-table=kernels] tbody").split() == ["MUL", "no", "3,000", "B"]
    assert "no kernel is linked for RELU" in page.inner_text("p.bad")
    (tmp_path / "new.tflite").write_bytes(chain(3))
    page = show(changes_report(tmp_path / "net.tflite", tmp_path / "new.tflite"))
    assert page.inner_text("[data-table=operator-changes] tbody").split() == [
        "RELU",
        "1",
        "3",
        "+2",
    ]


@pytest.mark.parametrize(
    ("arena", "words"),
    [
        (Arena(100, 900, 600, verdict="too-small"), "300 B too small"),
        (Arena(100, None, 600), "may be too small"),
        (
            Arena(100, 900, 9000, verdict="oversized", reclaimable=8000),
            "8,000 B could be given back",
        ),
    ],
)
def test_the_page_and_the_text_give_an_arena_the_same_verdict(show, tmp_path, arena, words):
    report = report_of(tmp_path, chain(1), arena=arena)
    assert words in show(report).inner_text(".figures")
    assert words in render_models(report, "text")
