"""Copies programs with all the libraries that they need, so that they run on any recent Linux."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from elf_symbols import rename_versions_of_libstdcxx, weaken_unique_symbols

ROOT = Path(__file__).parents[2]
ENVIRONMENT = ROOT / ".env"

# Every Linux has these. A second unwinder would not know the first one's frames.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|resolv|rt|util))\.so")

# Their code is in the programs without a library of its own.
HEADER_ONLY = {"cli11", "nlohmann_json"}

# Their native code comes from their wheels.
PYTHON_PACKAGES = {"nanobind": "BSD-3-Clause", "pyarrow": "Apache-2.0"}


def output(*command):
    return subprocess.check_output(command, text=True)


def own_name(library, for_wheel=False):
    """One that no other package in the process has, so that each keeps its own version."""
    mark = "-ebro-wheel" if for_wheel else "" if library.startswith("libebro") else "-ebro"
    return re.sub(r"(-ebro)?\.so", f"{mark}.so", library, count=1)


def libraries_of(programs):
    found = dict(re.findall(r"(\S+) => (.+?)(?: \(0x|$)", output("ldd", *programs), re.M))
    needed = {name: Path(path) for name, path in found.items() if not SYSTEM.match(name)}
    if foreign := [name for name, path in needed.items() if not path.is_relative_to(ROOT)]:
        raise SystemExit(f"These libraries are not from the environment: {foreign}")
    return needed


def relocate(source, target, search_path, for_wheel=False):
    """`search_path` leads from the copy to the libraries."""
    target.parent.mkdir(parents=True, exist_ok=True)
    output(f"{os.uname().machine}-conda-linux-gnu-strip", "-o", target, source)
    target.chmod(0o755)
    changes = ["--force-rpath", "--set-rpath", f"$ORIGIN{search_path}"]
    for name in output("patchelf", "--print-needed", target).split():
        if not SYSTEM.match(name):
            changes += ["--replace-needed", name, own_name(name, for_wheel)]
    if target.name.startswith("lib"):
        changes += ["--set-soname", target.name]
    output("patchelf", *changes, target)
    # OpenSSL and others look for settings where they were built, and anybody may come to own that.
    built_in = os.fsencode(ENVIRONMENT)
    nowhere = b"/dev/null".ljust(len(built_in), b"/")[: len(built_in)]
    content = weaken_unique_symbols(target.read_bytes().replace(built_in, nowhere))
    target.write_bytes(rename_versions_of_libstdcxx(content) if for_wheel else content)


def copy_libraries(libraries, directory, for_wheel=False):
    def copy(name):
        relocate(libraries[name], directory / own_name(name, for_wheel), "", for_wheel)

    with ThreadPoolExecutor() as pool:
        list(pool.map(copy, libraries))


def packages():
    return [json.loads(it.read_text()) for it in sorted(ENVIRONMENT.glob("conda-meta/*.json"))]


def copy_licences(libraries, directory):
    bundled = {path.resolve() for path in libraries.values()}
    lines = []
    for package in packages():
        files = {ENVIRONMENT / it for it in package["files"]}
        if package["name"] not in HEADER_ONLY and not files & bundled:
            continue
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if package["name"] == "libstdcxx":
            texts = ENVIRONMENT / "share/licenses/libstdc++"
        shutil.copytree(texts, directory / package["name"])
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
    for name, licence in PYTHON_PACKAGES.items():
        distribution = importlib.metadata.distribution(name)
        texts = [it.locate() for it in distribution.files if it.match("*.dist-info/licenses/*")]
        (directory / name).mkdir()
        for text in texts:
            shutil.copy(text, directory / name)
        lines.append(f"{name} {distribution.version}: {licence}\n")
    heading = "Ebro comes with these libraries, as conda-forge or their authors build them.\n\n"
    (directory / "THIRD-PARTY.txt").write_text(heading + "".join(lines))
    shutil.copy(ROOT / "LICENSE", directory)
