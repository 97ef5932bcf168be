"""What timed work starts from. See also `Rows` and `Table`."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from bench.measure import isolated


@dataclass(frozen=True)
class Fixture:
    name: str
    function: Callable  # Of the path, the scratch directory and the arguments.
    arguments: tuple = ()
    needs: tuple = ()

    def __str__(self):
        return self.name

    def make(self, path, scratch):
        self.function(path, scratch, *self.arguments)


def prepare(fixtures, scratch):
    for fixture in fixtures:
        prepare(getattr(fixture, "needs", ()), scratch)
        if not os.path.exists(scratch / fixture):
            # Under another name, so that an interrupted run leaves no half of it to be reused.
            shutil.rmtree(path := scratch / f"new {fixture}", ignore_errors=True)
            isolated(fixture.make, path, scratch)
            os.rename(path, scratch / fixture)
