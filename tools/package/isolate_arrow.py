"""Copies the pyarrow wheel's C++ libraries to a directory, and prints where their headers are.

The copies have names of their own and no process-wide symbols, so they share no state with the
PyArrow of a process, whatever its version. The libraries that are linked into them, such as Abseil
and simdjson, are hidden: Ebro uses other versions of those. CMake runs this when it configures.
"""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

from elf_symbols import hide_symbols, list_undefined_symbols, weaken_unique_symbols

LIBRARIES = ["libarrow", "libarrow_compute", "libparquet"]


def copy_library(source, target, new_names, imported_symbols):
    temporary = target.with_suffix(".tmp")
    shutil.copyfile(source, temporary)
    patchelf = shutil.which("patchelf") or Path(sys.prefix, "bin/patchelf")
    renames = [word for pair in new_names.items() for word in ("--replace-needed", *pair)]
    subprocess.run([patchelf, *renames, "--set-soname", target.name, temporary], check=True)
    content = hide_symbols(
        temporary.read_bytes(),
        lambda name: name not in imported_symbols and not re.search(rb"(?i)arrow|parquet", name),
    )
    temporary.write_bytes(weaken_unique_symbols(content))
    temporary.replace(target)


def main(output_directory):
    package = importlib.util.find_spec("pyarrow")
    if package is None:
        sys.exit(f"{sys.executable} has no pyarrow; install the version in environment.yml")
    package_directory = Path(package.origin).parent
    sources = [next(package_directory.glob(f"{name}.so.*")) for name in LIBRARIES]
    new_names = {source.name: source.name.replace(".so", "-ebro.so") for source in sources}
    output_directory.mkdir(parents=True, exist_ok=True)
    imported_symbols = set().union(*(list_undefined_symbols(it.read_bytes()) for it in sources))
    for source in sources:
        target = output_directory / new_names[source.name]
        inputs = [source, Path(__file__), Path(__file__).with_name("elf_symbols.py")]
        if not target.exists() or any(target.stat().st_mtime < it.stat().st_mtime for it in inputs):
            copy_library(source, target, new_names, imported_symbols)
        target.with_suffix("").unlink(missing_ok=True)
        target.with_suffix("").symlink_to(target.name)
    print(package_directory / "include")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
