"""Installs the wheel and the archive in the directory EBRO_INSTALLED, as a user would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
OLDEST_PYARROW = "pyarrow==23.0.1"


def newest(pattern):
    return max(ROOT.glob(f"dist/{pattern}"), key=os.path.getmtime)


def main():
    home = Path(os.environ["EBRO_INSTALLED"])
    pythons = {"oldest": sys.executable, "newest": ROOT / ".env/python/newest/bin/python"}
    for name, python in pythons.items():
        subprocess.run([python, "-m", "venv", home / name], check=True)
        words = [
            "install",
            "--quiet",
            "--no-compile",
            newest("*.whl"),
            "deltalake",
            "duckdb",
            "pandas",
            "polars",
            OLDEST_PYARROW if name == "oldest" else "pyarrow",
        ]
        subprocess.run([home / name / "bin/pip", *words], check=True)
    shutil.unpack_archive(newest("*.tar.gz"), home / "unpacked", filter="data")
    next((home / "unpacked").iterdir()).rename(home / "archive")


if __name__ == "__main__":
    main()
