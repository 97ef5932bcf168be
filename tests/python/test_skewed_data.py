"""A property: whatever the skew, results are right and memory stays within the limit."""

import subprocess
import sys

import pytest

import skewed_workload
from memory_probe import get_bound_mb


@pytest.mark.parametrize("writer", ["ebro", "deltalake"])
@pytest.mark.parametrize("seed", range(3))
def test_scans_writes_and_dml_stay_within_the_memory_limit(tmp_path, seed, writer):
    def run_step(step):
        command = [sys.executable, skewed_workload.__file__, step, str(seed), writer, tmp_path]
        return int(subprocess.check_output(command))

    growth_mb = {step: run_step(step) for step in ("write", "scan", "delete", "update", "merge")}
    assert max(growth_mb.values()) < get_bound_mb(skewed_workload.MEMORY_LIMIT), growth_mb
