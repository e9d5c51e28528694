"""The arena's estimate follows one version of TFLite Micro, and another may need more."""

import pytest

from tests.support import zoo
from tests.support.firmware import write_files
from tests.support.model_firmware import array, link, tflite_micro
from west_memreport.analysis.models.target import processor_of
from west_memreport.builds.image_files import ImageFiles
from west_memreport.pipeline.analyzer import analyze

SOURCE = array("net", zoo.stripe_model()) + tflite_micro()
MODULE = "CONFIG_TENSORFLOW_LITE_MICRO=y\n"


@pytest.mark.parametrize(("size", "verdict"), [(2000, "too-small"), (2976, None), (3232, "fits")])
def test_an_unknown_version_needs_room_beyond_the_estimate(tmp_path, size, verdict):
    arena = analyze(link(tmp_path, SOURCE + f"char arena[{size}];")).images[0].models[0].arena
    assert (arena.estimate, arena.allowance, arena.verdict) == (2208, 1024, verdict)
    assert "1,024 B more" in arena.doubts[0]


@pytest.mark.parametrize(
    ("version", "config", "is_known"),
    [("4.3.0", MODULE, True), ("4.4.0", MODULE, False), ("4.3.0", "", False)],
    ids=["the module", "a newer module", "a copy of its own"],
)
def test_the_version_is_known_from_the_builds_files(tmp_path, version, config, is_known):
    (image,) = analyze(link(tmp_path, SOURCE)).images
    header = f'#define KERNEL_VERSION_STRING           "{version}"\n'
    write_files(
        tmp_path / "zephyr", {"include/generated/zephyr/version.h": header, ".config": config}
    )
    target = processor_of(image, None, ImageFiles(build_dir=tmp_path))
    assert target.has_measured_runtime == is_known
