"""Every kind of upkeep in turn, for other engines to read after."""

import pyarrow.parquet as pq

import ebro
from support import as_path, table_with


def each_step(path, partition_by=None, **properties):
    """Yields the name of what was done, and the table that it left."""
    rows = {"id": range(20), "n": [3, 1, 2, 0] * 5, "p": ["a", "b"] * 10}
    table = table_with(path, rows, partition_by, enableDeletionVectors=True, **properties)
    table.append({"id": [20, 21], "n": [0, 0], "p": ["a", "b"]}, app_transaction=("job", 1))
    table.delete("id % 7 = 0")
    steps = {
        "shallow clone": lambda: table.clone(path.parent / "shallow", shallow=True),
        "deep clone": lambda: table.clone(path.parent / "deep"),
        "log compaction": lambda: table.compact_log(1, 2),
        "compaction": table.optimize,
        "restore": lambda: table.restore(0),
        "revert": lambda: table.revert(table.version),
        "Z-order": lambda: table.optimize(["n", "id"]),
        "purge": lambda: (table.delete("id = 3"), table.purge()),
        "vacuum": lambda: (table.delete("id = 4"), table.vacuum(0, force=True)),
        "log clean-up": lambda: (table.checkpoint(), table.clean_log(0, force=True)),
        "drop feature": lambda: table.drop_feature("deletionVectors"),
    }
    for name, step in steps.items():
        report = step()
        yield name, ebro.DeltaTable(getattr(report, "location", path))

    file = as_path(path.parent / "converted/q=1/a.parquet")
    file.parent.mkdir(parents=True)
    pq.write_table(table.read_arrow(), file)
    yield "convert", ebro.DeltaTable(ebro.convert(file.parent.parent).location)
