"""Runs the contract suite, the behaviour suite and the cloud tests against each server in turn.

Arguments are schemes (s3, az, gs) to keep to, and then any for pytest in place of the suites.
"""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cloud.servers import clean_environment, running

SCHEMES = ["s3", "az", "gs"]
PYTEST = [sys.executable, "-m", "pytest"]
CONTRACT = ["ebro_internal_tests", "--gtest_brief=1", "--gtest_filter=*StoreContract*"]

# Azurite slows as it fills, and every ten minutes it answers nothing until it has swept up what
# was deleted, which takes minutes after the whole suite.
FILES_PER_SERVER = 4


def suites():
    files = sorted(Path("tests/python").rglob("test_*.py"))
    parts = itertools.batched(files, FILES_PER_SERVER, strict=False)
    return [CONTRACT, *([*PYTEST, *part] for part in parts)]


def run_on_new_server(scheme, command):
    with running(scheme) as server:
        environment = clean_environment() | server.options
        environment |= {"EBRO_TEST_SERVER": str(server), "EBRO_TEST_ROOT": server.root}
        if scheme == "gs":
            environment["CLOUD_STORAGE_EMULATOR_ENDPOINT"] = server.options["GOOGLE_BASE_URL"]
        return subprocess.run(command, env=environment).returncode


def main(arguments):
    schemes = [word for word in arguments if word in SCHEMES] or SCHEMES
    chosen = [word for word in arguments if word not in SCHEMES]
    commands = [[*PYTEST, *chosen]] if chosen else suites()
    # A part of the suite may have no test for a server.
    passes = {0} if chosen else {0, pytest.ExitCode.NO_TESTS_COLLECTED}
    failed = []
    for scheme in schemes:
        print(f"==> {scheme}://", flush=True)
        if not {run_on_new_server(scheme, command) for command in commands} <= passes:
            failed.append(scheme)
    return f"failed on {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
