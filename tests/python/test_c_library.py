"""What the C library exports. tests/c/c_test.c tests what it does."""

import re
import subprocess
from pathlib import Path

from support import EBRO, ROOT, table_with, values

BUILD = Path(EBRO).parents[1]


def test_the_header_the_library_and_the_c_test_have_the_same_functions():
    declared = set(re.findall(r"\b(ebro_\w+)\(", (ROOT / "include/ebro/ebro.h").read_text()))
    listed = subprocess.check_output(
        ["nm", "-D", "--defined-only", BUILD / "lib/libebro_c.so"], text=True
    )
    assert {line.split()[-1] for line in listed.splitlines()} == declared
    assert set(re.findall(r"\b(ebro_\w+)\(", (ROOT / "tests/c/c_test.c").read_text())) == declared


def test_the_example(tmp_path):
    table_with(tmp_path / "from", {"id": [1, 2, 3]})
    words = [BUILD / "bin/ebro_c_example", tmp_path / "from", tmp_path / "to", "id > 1"]
    assert subprocess.check_output(words, text=True) == "Copied 2 rows.\n"
    assert values(tmp_path / "to") == [2, 3]
