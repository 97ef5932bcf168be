"""Checks format, layers, types and lint. Run it as `./dev lint`; `--fix` formats first.

`--quick` leaves out clang-tidy, which takes minutes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
CACHE = Path(os.environ["EBRO_CACHE_DIR"]) / "clang-tidy"
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def sources(*patterns):
    listed = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard", *patterns], text=True
    )
    return [Path(name) for name in listed.splitlines() if Path(name).exists()]


def run(*command):
    print(f"==> {command[0]} {command[1] if command[0] == 'ruff' else ''}", flush=True)
    return subprocess.run(command).returncode == 0


def check_layers():
    """A layer includes only those before it, and nothing outside src/ includes any."""
    print("==> layers", flush=True)
    layers = re.findall(r"^add_layer\((\w+)", Path("src/CMakeLists.txt").read_text(), re.MULTILINE)
    faults = []
    for file in sources("*.h", "*.cc"):
        # The floor is no client: it times the decompressor alone.
        if file.parts[0] == "tests" or file == Path("bench/floor.cc"):
            continue
        allowed = layers[: layers.index(file.parts[1]) + 1] if file.parts[0] == "src" else []
        for header in INCLUDE.findall(file.read_text()):
            if header.split("/")[0] in {*layers, ".."} - set(allowed):
                faults.append(f"{file} may not include {header}")
    print(*faults, sep="\n", end="\n" if faults else "")
    return not faults


def with_headers(file, found):
    """Adds a file, and all of our own headers that it reaches, to a dict of their texts."""
    if file not in found:
        found[file] = file.read_text()
        for header in INCLUDE.findall(found[file]):
            with_headers(
                next(
                    Path(os.path.normpath(d / header))
                    for d in (file.parent, Path("src"), Path("include"), Path())
                    if (d / header).exists()
                ),
                found,
            )
    return found


def tidy(entry, toolchain):
    file = Path(entry["file"]).relative_to(ROOT)
    # GCC's warnings, symbol binding and precompiled header mean nothing to Clang.
    command = re.sub(r" -W\S+| -fno-gnu-unique| -include \S+| -o \S+ -c \S+", "", entry["command"])
    flags = shlex.split(command)[1:]
    if file.suffix == ".c":  # The C++ library has headers that would hide C's.
        toolchain = [flag for flag in toolchain if "/c++" not in flag]
    settings = [Path(name).read_text() for name in (".clang-tidy", "environment.yml")]
    key = repr([settings, " ".join(flags).replace(str(ROOT), ""), with_headers(file, {})])
    passed = CACHE / hashlib.sha256(key.encode()).hexdigest()
    if passed.exists():
        return True
    done = subprocess.run(
        ["clang-tidy", "--quiet", file, "--", *flags, *toolchain], capture_output=True, text=True
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    passed.touch()
    return True


def check_tidy():
    """Runs clang-tidy on each file whose text, headers or settings have not passed before."""
    print("==> clang-tidy", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    search = subprocess.run(
        ["g++", "-E", "-v", "-xc++", os.devnull], capture_output=True, text=True
    ).stderr
    directories = re.findall(r"^ (/\S+)$", search, re.MULTILINE)
    # Clang reads GCC's standard library, but needs its own intrinsics.
    ours = [f"-isystem{d}" for d in directories if "/c++" in d]
    toolchain = [
        "-nostdlibinc",
        *ours,
        *(f"-idirafter{d}" for d in directories if "sysroot" in d),
        f"-isystem{sys.prefix}/include",
    ]
    # Most entries are unity files, which include the sources.
    commands = json.loads(Path("build/release/compile_commands.json").read_text())
    entries, unbuilt = [], set(sources("*.c", "*.cc"))
    for entry in commands:
        file = Path(entry["file"])
        if file.is_relative_to(ROOT) and "pch" not in file.name and "nanobind" not in str(file):
            entries.append(entry)
            unbuilt -= with_headers(file.relative_to(ROOT), {}).keys()
    if unbuilt:
        print("not in any CMake target:", *unbuilt)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all([not unbuilt, *pool.map(lambda entry: tidy(entry, toolchain), entries)])


def main():
    os.chdir(ROOT)
    cpp = sources("*.h", "*.c", "*.cc")
    if "--fix" in sys.argv:
        run("clang-format", "-i", *cpp)
        run("ruff", "check", "--fix-only", "--quiet")
        run("ruff", "format", "--quiet")
    results = [
        run("clang-format", "--dry-run", "--Werror", *cpp),
        run("ruff", "format", "--check", "--quiet"),
        run("ruff", "check", "--quiet"),
        run("mypy"),
        check_layers(),
        "--quick" in sys.argv or check_tidy(),
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
