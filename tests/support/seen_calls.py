"""The indirect calls that a run under QEMU makes. objdump finds the instructions, and QEMU logs
the registers at each, so nothing here depends on our own reading of the code."""

import re
import subprocess

_THUMB = re.compile(r"^ *(\w+):\t(?:blx|bx)\t(r\d+|sb|sl|fp|ip)$|^ *(\w+):\tblx\t(lr)$", re.M)
_RISCV = re.compile(r"^ *(\w+):\t(?:jalr|jr)\t(?!ra$|t0$)(\w+)$", re.M)
_THUMB_NUMBERS = {"sb": 9, "sl": 10, "fp": 11, "ip": 12, "lr": 14}
_REGISTER = re.compile(r"(?:R|x\d+/)(\w+)[= ]+([0-9a-f]{8})|^ (pc) +([0-9a-f]{8})")


class CallLog:
    def __init__(self, elf, is_riscv):
        objdump = "riscv64-unknown-elf-objdump" if is_riscv else "arm-none-eabi-objdump"
        command = [objdump, "-d", "--no-show-raw-insn", elf]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.functions = {int(at, 16) for at in re.findall(r"^(\w{8}) <", listing, re.M)}
        self._is_riscv, self._sites = is_riscv, {}
        for found in (_RISCV if is_riscv else _THUMB).findall(listing):
            address, name = filter(None, found)
            if not is_riscv:
                name = f"{_THUMB_NUMBERS.get(name) or int(name[1:]):02}"
            self._sites[int(address, 16)] = name

    def options(self, log):
        ranges = ",".join(f"{address:#x}+1" for address in self._sites) or "0+1"
        return ["-singlestep", "-d", "cpu,nochain", "-dfilter", ranges, "-D", str(log)]

    def read(self, lines):
        """Each different call, as the instruction's address and the function that it reached."""
        seen, registers = set(), {}
        counter, last = ("pc", "t6") if self._is_riscv else ("15", "15")
        for line in lines:
            for found in _REGISTER.findall(line):
                name, value = filter(None, found)
                registers[name] = value
                if name == last and (site := int(registers[counter], 16)) in self._sites:
                    seen.add((site, int(registers[self._sites[site]], 16) & ~1))
        return {(site, target) for site, target in seen if target in self.functions}


def missing_calls(seen, calls):
    """Those that were seen and are not among what `memreport stack --calls` lists."""
    listed = {(call.address, target) for call in calls for target in call.targets}
    return sorted(seen - listed)
