"""Times Ebro beside deltalake, Polars and DuckDB, and prints the results as Markdown."""

import argparse
import contextlib
import math
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import ebro
from bench import (
    cloud,
    clusters,
    embedding,
    floors,
    interfaces,
    pipelines,
    report,
    revision,
    streaming,
    upkeep,
)
from bench.cases import CASES, QUICK
from bench.fixtures import prepare
from bench.measure import isolated, time_contender
from bench.trial import CLOUD, Scratch

PEERS = ["deltalake", "Polars", "DuckDB"]

# Work that is not a race between engines.
REPORTS = {
    "S3: many writers": cloud.report_writers,
    "S3: an appender": cloud.report_appender,
    "S3: slow upload": cloud.report_slow_upload,
    "Streaming": streaming.report,
    "Large upsert": streaming.report_upsert,
    "Clustering within the budget": upkeep.report_clustering,
    "Import": pipelines.report_import,
    "Languages": embedding.report_languages,
    "Catalogs": embedding.report_catalogs,
    "Clusters: Ray": clusters.report_ray,
    "Clusters: a data source": clusters.report_spark,
    "Clusters: a job's driver": clusters.report_driver,
    "Interfaces on disk": interfaces.report,
    "Interfaces on S3": interfaces.report_cloud,
}


def run_case(case, scratch, options, known):
    def timed(engine, best_peer=math.inf):
        return isolated(time_contender, CASES.index(case), engine, scratch, options.runs, best_peer)

    prepare(case.fixtures, scratch)
    outcome = report.Outcome(
        case, timed("Ebro"), known.setdefault(case.peers_work or case.name, {}), 0
    )
    if options.compare:
        outcome.change = revision.compare(options.built, lambda: timed("Ebro"), outcome.ours)
    for engine in case.contenders:
        if engine not in {"Ebro", *outcome.peers, *{*PEERS} - {*options.peers}}:
            best = min((it.seconds for it in outcome.peers.values()), default=math.inf)
            outcome.peers[engine] = timed(engine, best)
    for engine, theirs in outcome.peers.items():
        if theirs.fingerprint != outcome.ours.fingerprint:
            raise ValueError(f"the result of {engine} differs from Ebro's")
    outcome.floor = floors.floor_of(case, outcome.ours, scratch)
    return outcome


def run_cases(cases, scratch, options):
    outcomes, known = [], {}
    for case in cases:
        try:
            with cloud.behind_proxy(scratch) if case.kind == CLOUD else contextlib.nullcontext():
                outcomes.append(it := run_case(case, scratch, options, known))
        except Exception as failure:
            print(f"FAILED: {case.name}: {failure}")
            continue
        cells = report.matrix_row(it) if it.peers else [case.name, report.timed(it.ours)]
        print(f"{len(outcomes)}/{len(cases)}", *cells, sep=" | ", file=sys.stderr)
    return outcomes


def parse_options():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("only", nargs="?", default="", help="a regular expression for the names of the work to run")
    add("--quick", action="store_true", help="a few cases of the main kinds, in under five minutes")
    add("--matrix", action="store_true", help="only the races between engines")
    add("--compare", metavar="REV", help="also build and time Ebro as it was at that commit")
    add("--rows", type=int, default=6_000_000, help="of the orders; other shapes follow")
    add("--runs", type=int, default=3, help="the fewest timed runs of quick work")
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--keep", type=Path, metavar="DIRECTORY", help="keep the tables there, and reuse them")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios")
    return parser.parse_args()


def main():
    options = parse_options()
    options.built = options.compare and revision.build(options.compare)

    def wanted(name):
        return re.search(options.only, name, re.IGNORECASE)

    cases = [it for it in (QUICK if options.quick else CASES) if wanted(it.name)]
    possible = [it for it in cases if all(getattr(f, "is_available", True) for f in it.fixtures)]
    peers = ", ".join(f"{name} {version(name)}" for name in [*PEERS, "pyarrow"])
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Ebro {ebro.__version__}, {peers}; {floors.CORES} cores; {options.rows:,} orders.")
    if len(possible) < len(cases):
        print("Spark's tables are left out; `./dev test --spark` installs it.")
    # Not the temporary directory, which may be in memory, where syncing costs nothing.
    with (
        contextlib.nullcontext(options.keep)
        if options.keep
        else tempfile.TemporaryDirectory(dir=revision.ROOT / "build") as directory
    ):
        scratch = Scratch(Path(directory).absolute(), options.rows)
        scratch.directory.mkdir(parents=True, exist_ok=True)
        outcomes = run_cases(possible, scratch, options)
        print(f"\n{report.markdown(outcomes, options.compare)}", end="")
        if options.chart:
            report.draw([it for it in outcomes if it.peers], options.chart)
        for name, run in REPORTS.items():
            if wanted(name) and not (options.quick or options.matrix):
                run(scratch)
    if len(outcomes) < len(possible):
        sys.exit(f"{len(possible) - len(outcomes)} of the cases failed.")


if __name__ == "__main__":
    main()
