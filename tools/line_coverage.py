"""Measures which lines of src/ the tests reach. Run it as `./dev test --coverage`."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build/coverage"
LEAST = 0.9


def run_tests():
    for counts in BUILD.rglob("*.gcda"):
        counts.unlink()
    settings = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "lib")}
    programs = [
        [BUILD / "bin" / it, "--gtest_brief=1"] for it in ("ebro_tests", "ebro_internal_tests")
    ]
    for command in (*programs, [sys.executable, "-m", "pytest"]):
        subprocess.run(command, cwd=ROOT, env=settings, check=True)


def lines_reached():
    """For each file, whether each of its lines with code was run in any object."""
    files = defaultdict(lambda: defaultdict(bool))
    for notes in BUILD.rglob("*.gcno"):
        report = subprocess.run(["gcov", "-jt", notes], cwd=BUILD, capture_output=True, check=True)
        for file in json.loads(report.stdout)["files"]:
            if (path := (BUILD / file["file"]).resolve()).is_relative_to(ROOT / "src"):
                for line in file["lines"]:
                    files[path.relative_to(ROOT)][line["line_number"]] |= line["count"] > 0
    return files


def main():
    run_tests()
    files = lines_reached()
    layers = defaultdict(list)
    for path, lines in sorted(files.items()):
        layers[path.parent] += lines.values()
    layers["src"] = [it for lines in layers.values() for it in lines]
    for layer, lines in layers.items():
        print(f"{layer!s:14}{sum(lines) / len(lines):7.1%} of {len(lines):6,} lines")
    missed = [
        f"{path}:{n}\n" for path in sorted(files) for n, run in files[path].items() if not run
    ]
    (BUILD / "missed.txt").write_text("".join(missed))
    print(f"The other lines are listed in {BUILD.relative_to(ROOT)}/missed.txt.")
    if sum(layers["src"]) <= LEAST * len(layers["src"]):
        sys.exit(f"The tests must reach more than {LEAST:.0%} of the lines.")


if __name__ == "__main__":
    main()
