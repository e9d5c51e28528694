"""A real west workspace that has this project's extension."""

import os
import sys

from tests.support.needs import PROJECT, run

_MANIFEST = """\
manifest:
  projects:
    - {{name: west-memreport, url: unused, west-commands: west-commands.yml}}
    {zephyr}
  self: {{{own}}}
"""
_ZEPHYR = "- {name: zephyr, url: unused, west-commands: scripts/west-commands.yml}"


class Workspace:
    """With `zephyr`, `west build` is that installation's. With `commands`, it is the test's own."""

    def __init__(self, folder, *, zephyr=None, commands=None, project=PROJECT):
        self.folder = folder
        self.env = {k: v for k, v in os.environ.items() if k not in ("BOARD", "PYTHONPATH")}
        self.env["WEST_CONFIG_GLOBAL"] = self.env["WEST_CONFIG_SYSTEM"] = str(folder / "no-config")
        (folder / "manifest").mkdir(parents=True)
        (folder / "west-memreport").symlink_to(project)
        if zephyr:
            (folder / "zephyr").symlink_to(zephyr)
        else:
            self.env.pop("ZEPHYR_BASE", None)
        for name, text in (commands or {}).items():
            (folder / "manifest" / name).write_text(text)
        own = "west-commands: commands.yml" if commands else "path: manifest"
        manifest = _MANIFEST.format(zephyr=_ZEPHYR if zephyr else "", own=own)
        (folder / "manifest" / "west.yml").write_text(manifest)
        (folder / ".west").mkdir()
        (folder / ".west" / "config").write_text("[manifest]\npath = manifest\n")

    def command(self, *arguments):
        return [sys.executable, "-m", "west", *map(str, arguments)]

    def west(self, *arguments, check=True):
        done = run(*self.command(*arguments), cwd=self.folder, env=self.env, check=check)
        done.output = done.stdout + done.stderr
        assert "Traceback" not in done.output, done.output
        return done
