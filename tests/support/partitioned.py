"""A laid-out build whose 64 KiB of flash are cut into the usual four partitions."""

import json

from tests.support.firmware import write_files
from tests.support.zephyr_layout import lay_out

SLOT1, STORAGE = 0x8000, 0xF000
NVS = {"FLASH": "y", "FLASH_MAP": "y", "SETTINGS_NVS": "y"}
_CELLS = "#address-cells = <1>; #size-cells = <1>;"


def devicetree(chosen="", nodes="", last="storage_partition", storage=STORAGE, base=0x8000000):
    return f"""/ {{ {_CELLS} {nodes}
      chosen {{ zephyr,flash = &flash0; zephyr,code-partition = &slot0_partition; {chosen} }};
      flash0: f {{
        compatible = "soc-nv-flash"; reg = <{base:#x} 0x10000>; erase-block-size = <0x1000>;
        t {{ compatible = "fixed-partitions"; {_CELLS}
          boot_partition: p@0 {{ label = "mcuboot"; reg = <0 0x2000>; }};
          slot0_partition: p@2000 {{ label = "image-0"; reg = <0x2000 0x6000>; }};
          slot1_partition: p@8000 {{ label = "image-1"; reg = <0x8000 0x7000>; }};
          {last}: p@f000 {{ label = "storage"; reg = <{storage:#x} 0x1000>; }};
        }};
      }};
    }};"""


def partitioned(folder, size, config, tree=None):
    """The linker's table, or None if the link failed."""
    table = lay_out(folder, size, config=config, cache={"APPLICATION_SOURCE_DIR": folder / "src"})
    write_files(folder, {"zephyr/zephyr.dts": tree or devicetree()})
    with_sources(folder, "")
    return table


def with_sources(folder, code, header="", flags=""):
    """Text that stands for the source of the library's one object, and a header that it read."""
    source, own = (folder / "src/main.c").as_posix(), (folder / "src/own.h").as_posix()
    command = f"cc {flags} -o app/main.c.obj -c {source}"
    entry = {"directory": folder.as_posix(), "file": source, "command": command}
    write_files(
        folder,
        {
            "src/main.c": f'#include "own.h"\n{code}\n',
            "src/own.h": f"#ifndef OWN_H\n#define OWN_H\n{header}\n#endif\n",
            "app/main.c.obj.d": f"app/main.c.obj: {source} \\\n {own}\n",
            "compile_commands.json": json.dumps([entry]),
        },
    )


def flash_of(report):
    return report.images[0].region("FLASH")
