"""Runs inside GDB, and prints the layout of each variable in `WANTED`, by address.

A layout is its size, and the path, first bit and number of bits of every member at every depth.
"""

import json
import os

import gdb


def members(kind, start, path):
    kind = kind.strip_typedefs()
    while kind.code == gdb.TYPE_CODE_ARRAY:
        kind = kind.target().strip_typedefs()
    if kind.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return
    for field in kind.fields():
        if getattr(field, "bitpos", None) is not None:
            name = "(base)" if field.is_base_class else field.name or ""
            bits = None if field.is_base_class else field.bitsize or 8 * field.type.sizeof
            yield f"{path}.{name}", start + field.bitpos, bits
            yield from members(field.type, start + field.bitpos, f"{path}.{name}")


def variables(wanted):
    for name in wanted["names"]:
        yield from gdb.lookup_static_symbols(name)
        yield gdb.lookup_global_symbol(name)
    seen = set()
    for start, size in wanted["functions"]:
        for address in range(start, start + size, 2):
            block = gdb.block_for_pc(address)
            while block and not block.is_static and not block.is_global:
                key = (block.start, block.end, block.function and block.function.name)
                if key not in seen:
                    seen.add(key)
                    yield from block
                block = block.superblock


with open(os.environ["WANTED"]) as file:
    wanted, layouts = json.load(file), {}
    for name in wanted["types"]:
        kind = gdb.lookup_type(name)
        layouts[name] = [kind.sizeof, list(members(kind, 0, ""))]
    for symbol in variables(wanted):
        if symbol and symbol.addr_class == gdb.SYMBOL_LOC_STATIC:
            layout = [symbol.type.sizeof, list(members(symbol.type, 0, ""))]
            layouts[f"{int(symbol.value().address)} {symbol.name.rpartition('::')[2]}"] = layout
print("\nLAYOUTS", json.dumps(layouts))
