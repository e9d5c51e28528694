"""A program that is configured by Kconfiglib and built without CMake, so that rebuilds are quick."""

import json
from typing import ClassVar

import kconfiglib

from tests.support.firmware import ARM, PER_SYMBOL, SCRIPT, linker_table, write_files
from tests.support.needs import run, tool
from west_memreport.analysis.options.estimator import Estimator
from west_memreport.analysis.options.source_tree import SourceTree
from west_memreport.builds.image_files import ImageFiles
from west_memreport.pipeline.image import ImageAnalysis

TOOLCHAINS = {
    "gcc": (("arm-none-eabi-gcc", *ARM, "-gdwarf-4"), ("arm-none-eabi-ld",)),
    "clang": (("clang", "--target=arm-none-eabi", *ARM, "-g"), ("arm-none-eabi-ld",)),
    "riscv": (
        ("riscv64-unknown-elf-gcc", "-march=rv32imac", "-mabi=ilp32", "-Os", "-g"),
        ("riscv64-unknown-elf-ld", "-melf32lriscv"),
    ),
}


class KconfigProgram:
    """A subclass gives the application's `files`, and says which of them are `compiled`."""

    files: ClassVar[dict[str, str]]
    script = SCRIPT
    archived: tuple[str, ...] = ()
    """The sources whose objects are linked from an archive."""

    def compiled(self, settings):
        return [name for name in self.files if name.endswith(".c")]

    def __init__(self, folder, toolchain="gcc", flags=(), flash="64K", newline="\n", **settings):
        app, self.build = folder / "app", folder / "build"
        write_files(app, {name: text.replace("\n", newline) for name, text in self.files.items()})
        write_files(folder, {"base/CMakeLists.txt": "project(base)"})
        cache = {"ZEPHYR_BASE": folder / "base", "APPLICATION_SOURCE_DIR": app}
        cache |= {"CMAKE_CACHEFILE_DIR": self.build, "KCONFIG_ROOT": app / "Kconfig"}
        script = self.script.replace("64K", flash).replace("*(.bss*)", "*(.bss* .sbss*)")
        lines = "".join(f"{key}:PATH={path.as_posix()}\n" for key, path in cache.items())
        write_files(self.build, {"CMakeCache.txt": lines, "fw.ld": script, "zephyr/.config": ""})
        kconfig = kconfiglib.Kconfig(str(app / "Kconfig"), warn=False)
        for name, value in settings.items():
            kconfig.syms[name].set_value(value)
        kconfig.write_config(str(self.build / "zephyr/.config"))
        kconfig.write_autoconf(str(self.build / "autoconf.h"))
        names = self.compiled(settings)
        (compiler, *options), (linker, *emulation) = TOOLCHAINS[toolchain]
        options += (*PER_SYMBOL, *flags, "-imacros", "autoconf.h", "-c")
        commands = []
        for name in names:
            command = [tool(compiler), *options, str(app / name), "-o", f"{name}.o"]
            run(*command, cwd=self.build)
            commands.append(
                {"directory": str(self.build), "file": command[-3], "arguments": command}
            )
        (self.build / "compile_commands.json").write_text(json.dumps(commands))
        link = ("-Tfw.ld", "-Map=fw.map", "--print-memory-usage", "--gc-sections", "-o", "fw.elf")
        objects = [f"{name}.o" for name in names if name not in self.archived]
        if self.archived:
            members = (f"{name}.o" for name in self.archived)
            run(tool("arm-none-eabi-ar"), "rc", "libparts.a", *members, cwd=self.build)
            objects.append("libparts.a")
        done = run(tool(linker), *emulation, *link, *objects, cwd=self.build, check=False)
        self.failed, self.table = bool(done.returncode), linker_table(done.stdout)

    def read(self):
        build = self.build
        files = ImageFiles(
            elf=None if self.failed else build / "fw.elf",
            map=build / "fw.map",
            script=build / "fw.ld",
            build_dir=build,
            link_dir=build,
            failed=self.failed,
        )
        return ImageAnalysis(files).references, SourceTree(files)


def settings_of(text):
    return dict(pair.split("=") for pair in text.split())


def estimate(program, text):
    settings = {f"CONFIG_{name}": value for name, value in settings_of(text).items()}
    return Estimator(*program.read()).estimate(settings)
