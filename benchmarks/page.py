"""How fast the HTML report is in Chromium.

    python benchmarks/page.py [--items N] [--runs N]

Generates a report, and times its page from navigation to the first frame of Explore, and from a
change of the search text to the next frame. A tenth of the items is measured in the same run, to
show how the times grow. Needs Playwright, and `chromium` on PATH. Exits with 1 if a target is
missed.
"""

from __future__ import annotations

import argparse
import random
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from west_memreport.render.html import render_html
from west_memreport.report import Image, Item, Kind, Region, Report

MAX_OPEN_MS, MAX_SEARCH_MS, MAX_GROWTH = 2000, 200, 10
WORDS = "net bt log shell uart gpio init send recv alloc timer queue buf conn event state".split()  # noqa: SIM905
# The first matches nearly everything, and pays for the index as well.
QUERIES = ("e", "ne", "net", "net_send", "subsys uart", "no such name", "")

_FRAME = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)));"
_OPENED = f"""addEventListener("DOMContentLoaded", () => {{
    window.opened = (async () => {{ {_FRAME} return performance.now(); }})();
}});"""
_SEARCH = f"""async query => {{
    const box = document.getElementById("search"), start = performance.now();
    box.value = query;
    box.dispatchEvent(new Event("input"));
    {_FRAME}
    return performance.now() - start;
}}"""


def generate(count: int) -> Report:
    """Four fifths of the items are in flash, and a file has twenty of them."""
    rng = random.Random(1)
    files = [
        f"zephyr/{rng.choice(('subsys', 'drivers', 'lib'))}/{'/'.join(rng.sample(WORDS, 2))}/f{n}.c"
        for n in range(count // 20 + 1)
    ]
    items, regions = [], []
    shares: tuple[tuple[str, int, int, tuple[Kind, ...]], ...] = (
        ("FLASH", 0, count - count // 5, ("code", "code", "code", "rodata", "string")),
        ("RAM", 0x2000_0000, count // 5, ("bss", "data")),
    )
    for region, origin, share, kinds in shares:
        address = origin
        for number in range(share):
            name = f"{'_'.join(rng.sample(WORDS, 3))}_{number}"
            size, source, kind = (
                int(rng.lognormvariate(4, 1.2)) + 1,
                *map(rng.choice, (files, kinds)),
            )
            member = f"libzephyr.a({source.rpartition('/')[2]}.obj)"
            items.append(Item(region, address, size, name, name, kind, member, False, source, kind))
            address += size
        regions.append(Region.of(region, origin, 1 << 26, address - origin))
    return Report(images=(Image("app", "app", None, None, "ok", tuple(regions), (), tuple(items)),))


def measure(browser: Browser, path: Path, count: int, runs: int) -> tuple[float, float]:
    """Milliseconds to open, and for the slowest query; each is a median over fresh pages."""
    opens, searches = [], []
    for _ in range(runs):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.add_init_script(_OPENED)
        page.goto(f"{path.as_uri()}#view=explore&region=*")
        opens.append(page.evaluate("window.opened"))
        searches.append([page.evaluate(_SEARCH, query) for query in QUERIES])
        if f"{count:,} items" not in page.inner_text(".status"):
            sys.exit("the page does not show the report")
        page.close()
    return statistics.median(opens), max(map(statistics.median, zip(*searches, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description="time the HTML report in Chromium")
    parser.add_argument("--items", type=int, default=50_000)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    if not (chromium := shutil.which("chromium")):
        sys.exit("chromium is not on PATH")
    print("| Items | File (KB) | Open (ms) | Slowest search (ms) |\n|---:|---:|---:|---:|")
    results = []
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        for count in (args.items // 10, args.items):
            path = Path(folder, f"{count}.html")
            path.write_text(render_html(generate(count)), encoding="utf-8")
            opened, searched = measure(browser, path, count, args.runs)
            size = path.stat().st_size / 1000
            print(f"| {count:,} | {size:,.0f} | {opened:,.0f} | {searched:,.0f} |")
            results.append((opened, searched))
    growth = [large / small for small, large in zip(*results, strict=True)]
    print(
        f"\nTen times the items: {growth[0]:.1f} times as long to open, {growth[1]:.1f} to search."
    )
    return int(opened > MAX_OPEN_MS or searched > MAX_SEARCH_MS or max(growth) > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
