"""Nothing is called spare in a firmware that may load a model at run time."""

import pytest

from tests.support import programs, zoo
from tests.support.model_firmware import array, link, tflite_micro
from west_memreport.analysis.models.advice import savings
from west_memreport.pipeline.analyzer import analyze
from west_memreport.render.document import to_text
from west_memreport.render.model import summary_blocks

NAMES = ("AVERAGE_POOL_2D", "CONV_2D", "FULLY_CONNECTED", "RESHAPE", "SOFTMAX", "TANH")
RUNTIME = tflite_micro(*((name, 4) for name in NAMES)).replace(
    "int Invoke();", "int Invoke(); MicroInterpreter(const void *model); const void *model;"
)
SOURCE = f"""{RUNTIME}
#define APART __attribute__((noipa))
APART tflite::MicroInterpreter::MicroInterpreter(const void *given) : model(given) {{}}
extern const unsigned char net[], same[];
asm(".set same, net");  // The compiler cannot see this one's bytes, as if it were in another file.
static inline const void *root(const unsigned char *start) {{ return start + *(const int *)start; }}
const auto *const partition = (const unsigned char *)0x80000;
volatile bool updated;
char arena[9000];
APART void other() {{}}
"""
MAKE = "tflite::MicroInterpreter({}).Invoke();"
START = f"APART void start(const unsigned char *bytes) {{ {MAKE.format('root(bytes)')} }}"
KEPT = f"static const void *kept; void use() {{ {MAKE.format('kept')} }}"
KEPT += "void set() { kept = root(same); }"


@pytest.mark.parametrize(
    ("code", "is_spare"),
    [
        (f"void run() {{ {MAKE.format('root(net)')} }}", True),
        (f"void run() {{ {MAKE.format('root(same)')} }}", True),
        (START + "void run() { start(net); other(); }", True),
        (KEPT, True),
        (f"void run() {{ {MAKE.format('root(updated ? partition : net)')} }}", False),
        (START + "void run() { start(net); start(partition); }", False),
        (START + "void run() { start(net); } auto hook = start;", False),
        (KEPT + "void update(const void *received) { kept = received; }", False),
        (KEPT + "const void **where() { return &kept; }", False),
        (
            KEPT + "APART void fill(const void **p) { *p = partition; } void f() { fill(&kept); }",
            False,
        ),
    ],
    ids=[
        *("direct", "from another file", "as an argument", "through a static"),
        *("or from a partition", "a second call", "through a pointer", "replaced", "exposed"),
        "filled",
    ],
)
def test_only_what_no_other_model_can_need_is_spare(tmp_path, code, is_spare):
    source = SOURCE + code + array("net", zoo.stripe_model())
    (image,) = analyze(link(tmp_path, source, "-mcpu=cortex-m4", "-Os")).images
    used = {kernel.operator: kernel.used for kernel in image.inference.kernels}
    assert (used["CONV_2D"], used["TANH"]) == (True, False if is_spare else None)
    assert image.models[0].arena.verdict == ("oversized" if is_spare else "fits")
    assert len(savings(image)) == 2 * is_spare
    assert ("may load other models" in to_text(summary_blocks(image))) != is_spare


@pytest.mark.parametrize(
    ("const", "more", "cause"),
    [(False, "", "can be overwritten"), (True, 'extern "C" void fs_read() {}', "with fs_read")],
)
def test_without_a_call_to_follow_any_way_to_get_a_model_counts(tmp_path, const, more, cause):
    source = array("net", zoo.stripe_model(), const) + tflite_micro(("TANH", 4)) + more
    (image,) = analyze(link(tmp_path, source)).images
    assert not savings(image) and cause in image.inference.unseen_models[0]


def test_executorchs_loader_may_read_any_program(tmp_path):
    source = array("model_pte", programs.dense()) + "char method_allocation_pool[20000];"
    source += 'const char *name = "aten::tanh.out";'
    source += "namespace executorch { struct Program { void load(); }; void Program::load() {} }"
    (image,) = analyze(link(tmp_path, source)).images
    assert [kernel.used for kernel in image.inference.kernels] == [None] and not savings(image)
