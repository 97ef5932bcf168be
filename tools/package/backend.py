"""Lets pip build Ebro from its source. `./dev` fetches the compiler and the libraries."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    # pip would say so only after the build.
    if sys.platform != "linux" or sys.hexversion < 0x030E0000:
        raise SystemExit("Ebro needs Linux, and Python 3.14 or later.")
    # What is set up for this Python must not reach the one that builds.
    own = ("PYTHON", "VIRTUAL_ENV", "LD_", "PIP_REQUIRE", "PIP_TARGET", "PIP_PREFIX", "PIP_USER")
    settings = {name: it for name, it in os.environ.items() if not name.startswith(own)}
    with tempfile.TemporaryDirectory() as made:
        words = ["bash", "dev", "package", "--wheel-only", "--to", made]
        subprocess.run(words, env=settings, check=True)
        (wheel,) = Path(made).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


class UnsupportedOperation(Exception):
    """The name by which a build tool knows to go on without a source distribution."""


def build_sdist(sdist_directory, config_settings=None):
    raise UnsupportedOperation("Ebro is built from its repository.")
