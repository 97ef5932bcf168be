"""Ebro as it was at another commit."""

import argparse
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from bench.report import LEAST_CHANGE, Change

ROOT = Path(__file__).parents[1]
MOST_TURNS = 5


def build(revision):
    """Returns its directory, which is kept for the next time."""
    words = ["git", "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"]
    commit = subprocess.check_output(words, cwd=ROOT, text=True).strip()
    home = Path(os.environ["EBRO_CACHE_DIR"], "revisions", commit)
    if not (home / "CMakeLists.txt").exists():
        home.mkdir(parents=True, exist_ok=True)
        files = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=files, cwd=home, check=True)
    # In an environment of its own, as it may need other libraries.
    subprocess.run([home / "dev", "build", "release", "product"], stdout=sys.stderr, check=True)
    return home


@contextmanager
def in_use(home):
    """Processes that start meanwhile get that Ebro."""
    commands = os.environ["PATH"]
    os.environ["PATH"] = f"{home}/build/release/bin:{commands}"
    sys.path.insert(0, str(home / "python"))
    try:
        yield
    finally:
        os.environ["PATH"] = commands
        del sys.path[0]


def compare(home, time_ebro, first):
    """A shared machine's speed drifts by more than one process's spread shows. So while this
    commit seems slower, the two take more turns, and the quickest turn of each counts."""
    before, now = [], [first]
    while True:
        with in_use(home):
            before.append(time_ebro())
        change = Change(*(min(turns, key=lambda it: it.seconds) for turns in (before, now)))
        if change.share <= LEAST_CHANGE or len(now) == MOST_TURNS:
            return change
        now.append(time_ebro())


if __name__ == "__main__":
    # ./dev runs this first, as the benchmark itself has no network.
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--compare")
    if revision := parser.parse_known_args()[0].compare:
        build(revision)
