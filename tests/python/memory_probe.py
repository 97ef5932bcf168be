"""Measures how far a process grows during a call. Tests import it in a new process."""

import re
from pathlib import Path


def read_status_mb(key):
    return int(re.search(key + r":\s+(\d+)", Path("/proc/self/status").read_text())[1]) >> 10


def measure_growth_mb(operation):
    """Returns the growth of peak resident memory, and the operation's result."""
    Path("/proc/self/clear_refs").write_text("5")
    baseline_mb = read_status_mb("VmRSS")
    result = operation()
    return read_status_mb("VmHWM") - baseline_mb, result


def get_bound_mb(memory_limit):
    """The growth that the docs allow."""
    return 1.25 * (memory_limit >> 20) + 64 if memory_limit else 512
