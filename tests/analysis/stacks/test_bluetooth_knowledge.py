"""What we know of buffer pools and of the controller's layers, in firmware of our own that uses
Zephyr's names. This is not Zephyr."""

import pytest

from tests.support.running_firmware import build_program

MAYFLIES = """
#define APART __attribute__((noipa))
struct mayfly { struct mayfly *next; void (*fp)(void *); } *queues[3];
APART int mayfly_enqueue(int caller_id, int callee_id, int chain, struct mayfly *m) { m->next = queues[callee_id]; queues[callee_id] = m; return 0; }
APART void mayfly_run(int callee_id) { for (struct mayfly *m = queues[callee_id]; m; m = m->next) m->fp(0); }
static void prepare(void *p) { FRAME(100); }
static void demux(void *p) { FRAME(900); }
struct mayfly preparing = {0, prepare}, demuxing = {0, demux};
void swi_lll_nrf5_isr(void) { mayfly_run(0); }
void rtc0_nrf5_isr(void) { mayfly_run(1); }
__attribute__((section(".vectors.irq"), used)) void *const irqs[] = {swi_lll_nrf5_isr, rtc0_nrf5_isr};
void starter(void) { mayfly_enqueue(3, 0, 0, &preparing); mayfly_enqueue(3, 1, 0, &demuxing); ALSO }
"""
POOLS = """
#define APART __attribute__((noipa))
struct net_buf { int pool_id; } buffer;
static void att_tx_destroy(struct net_buf *b) { FRAME(900); }
static void plain_destroy(struct net_buf *b) { FRAME(100); }
struct pool { int count; void (*destroy)(struct net_buf *); } pools[] = {{1, att_tx_destroy}, {1, plain_destroy}};
APART void net_buf_unref(struct net_buf *b) { pools[b->pool_id].destroy(b); sink = 0; }
APART void notify(void) { net_buf_unref(&buffer); sink = 0; }
APART void bt_hci_recv(int calls_back) { if (calls_back) notify(); net_buf_unref(&buffer); sink = 0; }
void receiver(void) { bt_hci_recv(0); }
void sender(void) { bt_hci_recv(1); }
"""


@pytest.mark.parametrize(
    ("also", "upper_priority", "times"),
    [
        ("", 1, 1),
        ("", 0, 2),
        ("mayfly_enqueue(3, zero, 0, &demuxing);", 1, 2),
        ("mayfly_enqueue(3, 0, 0, (struct mayfly *)sink);", 1, 2),
    ],
    ids=["apart", "one-priority", "unknown-layer", "unknown-mayfly"],
)
def test_an_interrupt_is_spared_only_what_is_seen_to_go_to_another_layer(
    tmp_path, also, upper_priority, times
):
    program = build_program(tmp_path, {"app.c": MAYFLIES.replace("ALSO", also)}, ["starter"])
    priorities = {"LLL": 0, "ULL_HIGH": upper_priority, "ULL_LOW": 1}
    lines = (f"CONFIG_BT_CTLR_{layer}_PRIO={value}\n" for layer, value in priorities.items())
    (tmp_path / "fw.config").write_text("".join(lines))

    path = [step.function for step in program.stacks()["main"].path]

    assert path.count("demux") == times


def test_a_pool_is_ruled_out_only_for_what_a_function_frees_itself(tmp_path):
    program = build_program(tmp_path, {"app.c": POOLS}, ["receiver", "sender"])
    (tmp_path / "fw.config").write_text("CONFIG_BT=y\n")

    stacks = program.stacks()

    assert stacks["receiver"].path[-2].function == "plain_destroy"
    assert stacks["sender"].path[-2].function == "att_tx_destroy"
    assert stacks["sender"].firm < 900, "which pool a buffer is from is a guess"
