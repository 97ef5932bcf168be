"""The README and the pages of docs/, taken apart."""

import re
import textwrap
from typing import NamedTuple

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^( *)(`{3,}|~{3,})([^\n]*)\n(.*?)^\1\2$", re.M | re.S)


class Block(NamedTuple):
    line: int
    language: str
    text: str


def blocks(page):
    text = page.read_text()
    return [
        Block(text.count("\n", 0, it.start()) + 1, it[3].strip(), textwrap.dedent(it[4]))
        for it in FENCED.finditer(text)
    ]


def prose(page):
    return FENCED.sub("", page.read_text())
