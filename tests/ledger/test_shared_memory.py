from west_memreport.ledger.shared_memory import with_shared_memory
from west_memreport.records.report import Region, Section


def free_of(*regions, sections=()):
    return {region.name: region.free for region in with_shared_memory(regions, sections)}


def test_an_empty_region_over_the_same_memory_is_no_more_room():
    ram, twin = Region.of("RAM", 0x2000, 1000, 900), Region.of("SRAM0", 0x2000, 1000, 0)
    bank = Region.of("CCM", 0x2000 + 1000, 500, 0)
    assert free_of(ram, twin, bank) == {"RAM": 100, "SRAM0": 100, "CCM": 500}
    assert free_of(Region.of("RAM", 0x2000, 1000, 1200), twin) == {"RAM": -200, "SRAM0": 0}


def test_a_part_of_a_region_loses_only_what_the_whole_has_put_there():
    ram = Region.of("RAM", 0, 1000, 600)
    halves = Region.of("LOW", 0, 500, 0), Region.of("HIGH", 500, 500, 0)
    assert free_of(ram, *halves) == {"RAM": 400, "LOW": 0, "HIGH": 400}


def test_the_two_buses_of_an_esp32_have_one_free_figure_and_budgets_count_by_it():
    regions = Region.of("iram", 0x4000, 1000, 300), Region.of("dram", 0x3000, 1000, 800)
    sections = [
        Section(".iram0.text", 0x4000, 0, 300, "iram"),
        Section(".dram0.dummy", 0x3000, 0x3000, 300, "dram"),
    ]
    code, data = with_shared_memory(regions, sections)
    assert (code.free, data.free, code.used, code.capacity) == (200, 200, 300, 500)
    assert (code.shares_with, data.shares_with) == (("dram",), ("iram",))
