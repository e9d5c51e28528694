"""Outside our own commands, messages reach the documented logger."""

from west_memreport.base.messages import Messages


def test_a_message_reaches_the_logger_with_its_level(caplog):
    Messages().warning("%s is 100%% full", "RAM")
    assert caplog.record_tuples == [("west_memreport", 30, "RAM is 100% full")]
