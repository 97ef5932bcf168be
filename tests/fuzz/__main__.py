"""Runs libFuzzer on each parser, under ASan and UBSan. Inputs are kept in build/fuzz/."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.fuzz import seeds

HOME = seeds.ROOT / "build/fuzz"
TARGETS = re.findall(r'\{"(\w+)", Fuzz', (seeds.ROOT / "tests/fuzz/targets.cc").read_text())
SETTINGS = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # A page may claim two gigabytes. The buffer for it then fails, which must be an ordinary error.
    "ASAN_OPTIONS": "allocator_may_return_null=1 max_allocation_size_mb=512"
    " quarantine_size_mb=16 malloc_context_size=2",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def fuzz(target, options):
    words = [
        seeds.ROOT / "build/asan/bin/ebro_fuzz",
        f"-max_total_time={options.seconds}",
        f"-max_len={seeds.LARGEST}",
        f"-seed={options.seed}",
        f"-artifact_prefix={HOME}/{target}-",
        *["-timeout=120", "-rss_limit_mb=2048", "-malloc_limit_mb=1000000"],
        HOME / "corpus" / target,
    ]
    log = HOME / f"{target}.log"
    with log.open("w") as out:
        done = subprocess.run(words, env=os.environ | SETTINGS | {"EBRO_FUZZ": target}, stderr=out)
    lines = log.read_text(errors="replace").splitlines()
    print(f"{target}:", *lines[-60 if done.returncode else -1 :], sep="\n  ", flush=True)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", choices=TARGETS, help="by default, all")
    parser.add_argument("--seconds", type=int, default=10, help="for each")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, default=1, help="0 picks one at random")
    options = parser.parse_args()
    if not (HOME / "corpus").exists():
        seeds.write(HOME / "corpus")
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda it: fuzz(it, options), options.targets or TARGETS))
    print(f"{passed.count(True)} passed, {passed.count(False)} failed")
    if not all(passed):
        sys.exit("Mend each finding, and add its input to tests/fuzz/findings/TARGET/.")


if __name__ == "__main__":
    main()
