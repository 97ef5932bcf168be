"""Edits to a shared library's symbols that keep it apart from other copies in the process."""

import io
import re
import struct

from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashTable


def iterate_symbols(library):
    """Yields the name of each dynamic symbol, whether it is defined, and its offset in the file."""
    table = ELFFile(io.BytesIO(library)).get_section_by_name(".dynsym")
    names = table.stringtable.data()
    for offset in range(table["sh_offset"], table["sh_offset"] + table["sh_size"], 24):
        name_offset, _, _, section = struct.unpack_from("<IBBH", library, offset)
        yield names[name_offset : names.index(0, name_offset)], section != 0, offset


def list_undefined_symbols(library):
    return {name for name, is_defined, _ in iterate_symbols(library) if not is_defined}


def hide_symbols(library, should_hide):
    """The library then uses its own definitions of these, and no other binary sees them."""
    hidden = 2
    content = bytearray(library)
    for name, is_defined, offset in iterate_symbols(library):
        if is_defined and should_hide(name):
            content[offset + 5] = hidden
            # The linker ignores that, so the name also loses its first character.
            (name_offset,) = struct.unpack_from("<I", content, offset)
            struct.pack_into("<I", content, offset, name_offset + 1)
    return content


def weaken_unique_symbols(library):
    """The loader would share GNU-unique symbols with other copies, whose objects may differ."""
    unique, weak = 10, 2
    content = bytearray(library)
    for _, _, offset in iterate_symbols(library):
        if content[offset + 4] >> 4 == unique:
            content[offset + 4] = weak << 4 | content[offset + 4] & 15
    return content


def rename_versions_of_libstdcxx(library):
    """Then no other libstdc++ in the process can answer for a part of ours.

    A C++ program, which shares objects with its other libraries, needs just the opposite.
    """
    content = bytearray(library)
    elf = ELFFile(io.BytesIO(library))

    def replace(section_name, old, new):
        if section := elf.get_section_by_name(section_name):
            span = slice(section["sh_offset"], section["sh_offset"] + section["sh_size"])
            content[span] = content[span].replace(old, new)

    for old in re.findall(
        rb"(?<=\0)(?:GLIBCXX|CXXABI)_[\w.]+", elf.get_section_by_name(".dynstr").data()
    ):
        new = b"EBRO" + old[4:]
        replace(".dynstr", b"\0%s\0" % old, b"\0%s\0" % new)
        hashes = [ELFHashTable.elf_hash(it).to_bytes(4, "little") for it in (old, new)]
        for section_name in (".gnu.version_d", ".gnu.version_r"):
            replace(section_name, *hashes)
    return content
