"""Each fault in cases.md, of the outside test data, has a test that is marked with its number."""

import re

from support import ROOT, shared

CASES = shared("conformance").parent / "cases.md"


def test_every_case_has_a_test():
    listed = re.findall(r"^(\d+)\. \*\*", CASES.read_text(), re.M)
    sources = "".join(file.read_text() for file in ROOT.glob("tests/python/test_*.py"))
    marked = re.findall(r"^@pytest\.mark\.case\((\d+)\)$", sources, re.M)
    assert set(marked) == set(listed) != set()
