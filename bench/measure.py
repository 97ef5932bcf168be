"""Timing, in a process of its own for each contender, so that memory and first call are its own."""

import math
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench import data

LEAST_SECONDS = 0.4
MOST_SECONDS = 3


@dataclass
class Figures:
    seconds: float
    spread: float  # From the quickest run to the slowest but for the outer tenths, as a share.
    first_seconds: float
    requests: float
    grown_bytes: int  # How far the process grew in its first call.
    result_bytes: int
    stored_bytes: int
    fingerprint: object


def isolated(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def peak_memory():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def memory_now():
    """Also makes that the peak so far."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_memory()


def is_enough(times, elapsed, least_runs, best_peer):
    if times and min(times) > 1.5 * best_peer:
        return True
    if len(times) >= 2 and sum(times) > MOST_SECONDS:
        return True
    return len(times) >= least_runs and (elapsed > LEAST_SECONDS or len(times) >= 100)


def time_trial(trial, scratch, least_runs, best_peer=math.inf):
    """A peer that is far behind `best_peer` is not timed again."""
    times, started = [], time.perf_counter()
    while not is_enough(times[1:], time.perf_counter() - started, least_runs, best_peer):
        returned = None
        trial.reset()
        requests, memory, wall = scratch.requests(), memory_now(), time.perf_counter()
        returned = trial.run()
        times.append((time.perf_counter() - wall) / trial.operations)
        if len(times) == 1:
            grown = peak_memory() - memory
    later = sorted(times[1:])
    median, outer = statistics.median(later), len(later) // 10
    return Figures(
        median,
        (later[-1 - outer] - later[outer]) / median,
        times[0],
        (scratch.requests() - requests) / trial.operations,
        grown,
        data.size_of(returned),
        sum(it.stat().st_size for it in scratch.own_files()) // trial.operations,
        data.fingerprint(trial.result(returned)),
    )


def time_contender(index, engine, scratch, *limits):
    # Imported here, so that the streaming runs do not carry the peers in their memory.
    from bench.cases import CASES

    scratch.fresh()
    return time_trial(CASES[index].contenders[engine](scratch), scratch, *limits)
