"""The figures of the timed cases as Markdown, and as a chart."""

import itertools
import statistics
from dataclasses import dataclass

from bench.measure import Figures
from bench.tables import TENFOLD
from bench.trial import WRITES, Case

LEAST_GROWTH = 20e6  # Below this, a process's growth is mostly the code that it has paged in.
LEAST_CHANGE = 0.1


@dataclass
class Change:
    """Ebro's figures at another commit, and now."""

    before: Figures
    now: Figures

    @property
    def share(self):
        return self.now.seconds / self.before.seconds - 1

    @property
    def noise(self):
        return max(LEAST_CHANGE, self.now.spread, self.before.spread)


@dataclass
class Outcome:
    case: Case
    ours: Figures
    peers: dict[str, Figures]
    floor: float
    change: Change | None = None

    @property
    def best(self):
        return min(self.peers, key=lambda it: self.peers[it].seconds)

    @property
    def ratio(self):
        return self.peers[self.best].seconds / self.ours.seconds

    @property
    def first_ratio(self):
        return min(it.first_seconds for it in self.peers.values()) / self.ours.first_seconds

    @property
    def least_growth(self):
        return min(it.grown_bytes for it in self.peers.values())


def ms(seconds):
    return f"{seconds * 1000:.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f}"


def times(ratio):
    return f"{ratio:.{2 if ratio < 1.2 else 1}f}x"


def timed(figures):
    return f"{ms(figures.seconds)} ±{figures.spread / 2:.0%}"


def table(columns, rows):
    lines = [columns, ["---", *["--:"] * (len(columns) - 1)], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def by_kind(outcomes):
    kinds = dict.fromkeys(it.case.kind for it in outcomes)
    return {kind: [it for it in outcomes if it.case.kind == kind] for kind in kinds}


def mean(ratios):
    return statistics.geometric_mean(ratios)


def summary(outcomes):
    def row(kind, some):
        ratio = mean(it.ratio for it in some)
        large = [it for it in some if kind.halves_memory and it.least_growth > LEAST_GROWTH]
        memory = large and mean(it.ours.grown_bytes / it.least_growth for it in large)
        return [
            kind.name,
            str(len(some)),
            f"{kind.target:g}x",
            f"**{times(ratio)}**" + (" (short)" if ratio < kind.target else ""),
            times(min(it.ratio for it in some)),
            times(mean(it.first_ratio for it in some)),
            f"{memory:.0%}" + (" (short)" if memory > 0.5 else "") if large else "",
        ]

    columns = ["Work", "Cases", "Target", "Mean", "Worst", "First call", "Memory"]
    return table(columns, itertools.starmap(row, by_kind(outcomes).items()))


def matrix_row(it):
    peer = it.peers[it.best]
    return [
        it.case.name,
        f"**{times(it.ratio)}**" if it.ratio < 1 else times(it.ratio),
        timed(it.ours),
        f"{timed(peer)} {it.best}",
        ms(it.floor) if it.floor > it.ours.seconds / 1000 else "",
        f"{ms(it.ours.first_seconds)} / {ms(it.first_ratio * it.ours.first_seconds)}",
        f"{it.ours.grown_bytes / 1e6:.0f} / {it.least_growth / 1e6:.0f}",
    ]


def matrix(outcomes):
    columns = ["Work", "Ratio", "Ebro", "Best peer", "Floor", "First call", "MB"]
    worst_first = sorted(outcomes, key=lambda it: it.ratio / it.case.kind.target)
    return table(columns, map(matrix_row, worst_first))


def file_sizes(outcomes):
    rows = [
        [it.case.name, *(f"{size / 1e6:.3g}" for size in sizes), f"{sizes[0] / sizes[1]:.0%}"]
        for it in outcomes
        if it.case.kind == WRITES and "deltalake" in it.peers
        for sizes in [(it.ours.stored_bytes, it.peers["deltalake"].stored_bytes)]
    ]
    return rows and table(["Files written (MB)", "Ebro", "deltalake", "Share"], rows)


def growth(outcomes):
    named = {it.case.name: it.ours for it in outcomes}
    rows = [
        [name, times(large.seconds / usual.seconds), times(large.grown_bytes / usual.grown_bytes)]
        for name, large in named.items()
        if TENFOLD in name and (usual := named.get(name.replace(TENFOLD, "")))
    ]
    return rows and table(["Ebro, against the usual size", "Time", "Memory"], rows)


def comparison(outcomes, revision):
    def row(it):
        share, noise = it.change.share, it.change.noise
        verdict = "regression" if share > noise else "quicker" if share < -noise else ""
        before, now = timed(it.change.before), timed(it.change.now)
        return [it.case.name, before, now, f"{share:+.0%}", verdict]

    compared = sorted((it for it in outcomes if it.change), key=lambda it: -it.change.share)
    return compared and table(["Work", revision, "Now", "Change", "Verdict"], map(row, compared))


def markdown(outcomes, revision):
    raced = [it for it in outcomes if it.peers]
    parts = [summary(raced), matrix(raced), file_sizes(raced), growth(outcomes)] if raced else []
    return "\n".join(filter(None, [*parts, comparison(outcomes, revision)]))


def draw(outcomes, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ebro"})
    kinds = by_kind(outcomes)
    figure, axes = plt.subplots(figsize=(9, 0.36 * len(kinds) + 1.2), layout="constrained")
    rows = range(len(kinds))
    dots = [(it.ratio, row) for row, some in enumerate(kinds.values()) for it in some]
    means = [mean(it.ratio for it in some) for some in kinds.values()]
    axes.scatter(*zip(*dots, strict=True), s=12, alpha=0.4, label="one case")
    axes.scatter(means, rows, s=50, marker="D", label="geometric mean")
    axes.scatter([it.target for it in kinds], rows, s=200, marker="|", c="black", label="target")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", xlabel="Times as fast as the best of deltalake, Polars and DuckDB")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(rows, [it.name for it in kinds])
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
