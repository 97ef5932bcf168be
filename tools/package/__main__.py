"""Makes the wheel and the archive from the release build. Run it as `./dev package`."""

import argparse
import importlib.metadata
import os
import re
import shutil
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from wheel.wheelfile import WheelFile

from bundle import (
    ROOT,
    copy_libraries,
    copy_licences,
    libraries_of,
    output,
    own_name,
    relocate,
)

HERE = Path(__file__).parent
BUILD = ROOT / "build/release"
WORK = ROOT / "build/package"
VERSION = re.search(r"project\(ebro VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
MACHINE = os.uname().machine


def stage_modules(directory, for_wheel=False):
    """Copies the modules that libebro loads on first use, and returns what they link."""
    modules = sorted(BUILD.glob("lib/ebro_*.so"))
    for module in modules:
        relocate(module, directory / module.name, "", for_wheel)
    return libraries_of(modules)


def stage_archive(top):
    command, c_library = BUILD / "bin/ebro", BUILD / "lib/libebro_c.so.0"
    libraries = libraries_of([command, c_library]) | {c_library.name: c_library}
    libraries |= stage_modules(top / "lib")
    copy_libraries(libraries, top / "lib")
    relocate(command, top / "bin/ebro", "/../lib")
    copy_licences(libraries, top / "share/licenses")
    shutil.copytree(ROOT / "include/ebro", top / "include/ebro")
    arrow_headers = importlib.metadata.distribution("pyarrow").locate_file("pyarrow/include/arrow")
    shutil.copytree(arrow_headers, top / "include/arrow")
    for shell, place in {
        "bash": "bash-completion/completions/ebro",
        "fish": "fish/vendor_completions.d/ebro.fish",
    }.items():
        (top / "share" / place).parent.mkdir(parents=True)
        (top / "share" / place).write_text(output(command, "completion", shell))

    # The names by which a linker finds them.
    for name in libraries:
        if re.match(r"lib(arrow|arrow_compute|ebro|ebro_c|stdc\+\+)(-ebro)?\.so", name):
            (top / "lib" / re.sub(r"\.so.*", ".so", own_name(name))).symlink_to(own_name(name))
    for template in (HERE / "lib").rglob("*.*"):
        file = top / template.relative_to(HERE)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(template.read_text().replace("@VERSION@", VERSION))


def metadata():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {VERSION}",
        f"Summary: {project['description']}",
        f"License: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {it}" for it in project["dependencies"]),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join(lines) + "\n\n" + (ROOT / project["readme"]).read_text()


def make_wheel(archive, directory):
    platform = f"linux_{MACHINE}"
    wheel = directory / f"ebro-{VERSION}-cp314-abi3-{platform}.whl"
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        top = Path(name)
        unwanted = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / "python/ebro", top / "ebro", ignore=unwanted)
        shutil.copy(ROOT / "python/_ebro_command.py", top)
        libraries = libraries_of([BUILD / "bin/ebro"])
        libraries |= stage_modules(top / "ebro.libs", for_wheel=True)
        copy_libraries(libraries, top / "ebro.libs", for_wheel=True)
        relocate(BUILD / "bin/ebro", top / "ebro.libs/ebro", "", for_wheel=True)
        module = "ebro/_native.abi3.so"
        relocate(ROOT / "python" / module, top / module, "/../ebro.libs", for_wheel=True)
        info = top / f"ebro-{VERSION}.dist-info"
        shutil.copytree(archive / "share/licenses", info / "licenses")
        (info / "METADATA").write_text(metadata())
        (info / "entry_points.txt").write_text("[console_scripts]\nebro = _ebro_command:main\n")
        facts = ["Wheel-Version: 1.0", "Generator: ebro", "Root-Is-Purelib: false"]
        (info / "WHEEL").write_text("\n".join([*facts, f"Tag: cp314-abi3-{platform}", ""]))
        with WheelFile(wheel, "w") as file:
            file.write_files(name)
    return wheel


def audited(wheel):
    """The same wheel, with the tag of the oldest systems that have all that it needs."""
    # No tag says x86-64-v2, which Arrow's own wheels need too.
    words = ["show", "--disable-isa-ext-check", wheel]
    report = " ".join(output(sys.executable, "-m", "auditwheel", *words).split())
    tag = re.search(r'consistent with the following platform tag: "(manylinux\w+)"', report)
    if not tag:
        wheel.unlink()
        sys.exit(f"The wheel is not self-contained: {report}")
    words = ["tags", "--remove", f"--platform-tag={tag[1]}", wheel]
    return wheel.with_name(output(sys.executable, "-m", "wheel", *words).strip())


def main():
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("--to", type=Path, default=ROOT / "dist", metavar="DIRECTORY")
    parser.add_argument("--wheel-only", action="store_true")
    options = parser.parse_args()
    options.to.mkdir(parents=True, exist_ok=True)
    archive = WORK / f"ebro-{VERSION}"
    shutil.rmtree(archive, ignore_errors=True)
    stage_archive(archive)
    made = [audited(make_wheel(archive, options.to))]
    if not options.wheel_only:
        made.append(options.to / f"ebro-{VERSION}-linux-{MACHINE}.tar.gz")
        with tarfile.open(made[-1], "w:gz", compresslevel=6) as file:
            file.add(archive, archive.name)
    for file in made:
        print(f"{file} ({file.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
