from west_memreport.records.levers import Lever
from west_memreport.render.shrink import lever_table


def test_a_lever_that_is_unknown_in_one_region_keeps_its_figure_in_the_other():
    partly = Lever({"CONFIG_A": "n"}, None, False, "A", "feature", saves_in_part={"FLASH": 1570})
    buffer = Lever({"CONFIG_B": "8"}, {"RAM": 512}, False, "B", "feature")

    table = lever_table([partly, buffer], ["FLASH", "RAM"])

    assert [list(row[:2]) for row in table.rows] == [["~~1,570", "unknown"], ["", "~512"]]
    assert (partly.saves_in("RAM"), buffer.saves_in("FLASH")) == (None, 0)
