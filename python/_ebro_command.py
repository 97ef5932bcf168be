"""The wheel's `ebro` command. It is outside the package, whose import would double its time."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "ebro.libs", "ebro")
    os.execv(program, ["ebro", *sys.argv[1:]])
