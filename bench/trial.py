"""What a piece of timed work is made of.

A contender is a function of a `Scratch`. It prepares, and returns the `Trial` to time.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl


@dataclass
class Trial:
    run: Callable[[], object]
    reset: Callable[[], object] = lambda: None  # Before each run, and not timed.
    result: Callable[[object], object] = lambda returned: returned  # What must be equal.
    operations: int = 1


@dataclass(frozen=True)
class Kind:
    """Work that has one target, for the geometric mean of its ratios."""

    name: str
    target: float
    halves_memory: bool = False


SCANS = Kind("Full and projected scans", 2)
LOOKUPS = Kind("Point lookups and selective filters", 5)
WRITES = Kind("Bulk, partitioned and file-fed writes", 2, halves_memory=True)
LOG = Kind("Small appends, opening, history and checkpoints", 5)
REWRITING = Kind("Delete, update and merge by rewriting", 4, halves_memory=True)
MASKING = Kind("The same with deletion vectors", 30, halves_memory=True)
COMPACTION = Kind("Compaction", 4, halves_memory=True)
ORDERING = Kind("Z-order", 2, halves_memory=True)
UPKEEP = Kind("Vacuum, restore and convert", 2)
FEEDS = Kind("Change feeds, streams and objects", 3)
LAZY = Kind("Lazy aggregates in Polars", 1.3)
CLOUD = Kind("On S3", 2)
PROCESS = Kind("A whole process that counts a small table", 10)
FEATURES = Kind("With a table feature, against Ebro without", 0.9)


@dataclass
class Case:
    name: str
    kind: Kind
    contenders: dict[str, Callable]
    fixtures: list[object] = field(default_factory=list)
    least_work: Callable = lambda scratch: 0  # For the floor: seconds that no engine can save.
    peers_work: str | None = None  # In cases with the same, the peers are timed once.


@dataclass
class Scratch:
    directory: Path
    rows: int

    def __truediv__(self, name):
        return str(self.directory / str(name))

    def requests(self):
        """How many have passed the proxy, if one is running."""
        return os.path.getsize(self / "requests") if "EBRO_TEST_SERVER" in os.environ else 0

    def link(self, model, path):
        """Copies a table. Its data files never change, so they are shared."""
        shutil.copytree(
            self / model,
            path,
            copy_function=lambda a, b: (shutil.copy2 if "_delta_log" in a else os.link)(a, b),
        )

    def own_files(self):
        """The data files that a trial has written."""
        files = Path(self / "out").rglob("*.parquet")
        return [it for it in files if it.stat().st_nlink == 1]

    def fresh(self, model=None, linked=True):
        """Empties the table that trials write to, or makes it a copy of another."""
        # Files are emptied and set aside, not deleted: on ext4, creating a file is slower for
        # every inode that was freed in the last minutes.
        if os.path.exists(self / "out"):
            for file in self.own_files():
                os.truncate(file, 0)
            Path(self / "used").mkdir(exist_ok=True)
            os.rename(self / "out", tempfile.mkdtemp(dir=self / "used"))
        if model and linked:
            self.link(model, self / "out")
        elif model:
            subprocess.run(["cp", "-a", self / model, self / "out"], check=True)
        subprocess.run(["sync", "-f", self.directory], check=True)

    def written(self, _):
        return pl.read_delta(self / "out")
