"""Writes what this version of Ebro stores into a directory named after it, for later ones to open.

    ./dev python tests/stored/make.py

The answers in expected.json are worked out here from the inputs, and are never read back from a
table. See docs/stored-state.md.
"""

import datetime as dt
import json
import random
import shutil
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import ebro
from ebro import DeltaTable, Identity, WritePlan, column


def delta(**properties):
    return {f"delta.{key}": value for key, value in properties.items()}


class Maker:
    """Each public method makes some tables, and notes under `expected` what they must answer."""

    def __init__(self, warehouse):
        self.catalog = ebro.Catalog(warehouse)
        self.names = {"storage_options": {"catalog": self.catalog}}
        self.expected = {
            "namespaces": {"default": [], "empty": [], "jobs": []},
            **{part: {} for part in ("tables", "sources", "sinks", "follows", "events", "plans")},
        }
        self.catalog.create_namespace("empty")

    def _create(self, name, columns, partition_by=None, properties=None, **options):
        schema = pa.schema(columns)
        return DeltaTable.create(name, schema, partition_by, properties, **options, **self.names)

    def _expect(self, name, versions, **more):
        """`versions` has the rows of some versions, the latest among them."""
        space, _, table = name.rpartition(".")
        self.expected["namespaces"][space or "default"].append(table)
        self.expected["tables"][name] = {"versions": versions, **more}

    def plain(self):
        """A table of protocol (1, 2), and the streams that have read parts of it."""

        def rows(first, p, count=20):
            return [{"id": n, "word": "ab"[n % 2], "p": p} for n in range(first, first + count)]

        def offset_after(batches, **options):
            source = ebro.DeltaSource("plain", max_files=1, **options, **self.names)
            return [source.next_batch() for _ in range(batches)][-1].offset

        files = [rows(0, "m n"), rows(20, None), rows(40, "5%", 2), rows(42, "x/y", 2)]
        late = rows(44, "m n", 2)
        columns = [column("id", "bigint"), column("word", "string"), column("p", "string")]
        table = self._create("plain", columns, "p", delta(appendOnly=True))
        table.append(files[0], app_transaction=("load", 7))
        time.sleep(0.01)  # A snapshot's files are streamed in the order of their logged times.
        table.append(files[1], commit_metadata={"userMetadata": "second"})
        table.checkpoint()
        ebro.follow("plain", "jobs.copy", name="copy", **self.names)
        in_snapshot = offset_after(1)
        table.append(files[2] + files[3])
        in_commit, at_end = (offset_after(count, starting_version=3) for count in (1, 2))
        job = ebro.jobs.Table(table.location).plan_write(table.schema, WritePlan())
        job.commit([job.write(0, late)])
        table.compact_log(3, 4)

        early, later = files[0] + files[1], files[2] + files[3] + late
        self._expect(
            "plain",
            {1: files[0], 2: early, 4: early + later},
            features=[],
            transactions={"load": 7},
            history={2: {"userMetadata": "second"}},
            append={"id": 99, "word": "z", "p": "m n"},
        )
        self._expect("jobs.copy", {0: early})
        self.expected["follows"]["jobs.copy"] = {
            "source": "plain",
            "name": "copy",
            "rows": early + later,
        }
        for name, offset, rest in (
            ("within a snapshot", in_snapshot, files[1] + later),
            ("within a commit", in_commit, files[3] + late),
            ("between commits", at_end, late),
        ):
            self.expected["sources"][name] = {"table": "plain", "offset": offset, "rows": rest}

    def types(self):
        noon = dt.datetime(2026, 1, 2, 12, 0, 0, 123456)
        samples = {
            "boolean": (True, False),
            "tinyint": (-128, 127),
            "smallint": (-32768, 32767),
            "int": (-(2**31), 2**31 - 1),
            "bigint": (-(2**63), 2**63 - 1),
            "float": (-0.5, 3.25),
            "double": (0.1, 1e300),
            "decimal(5,2)": (Decimal("-999.99"), Decimal("0.10")),
            "decimal(18,0)": (Decimal(9007199254740993), Decimal(0)),
            "decimal(38,4)": (Decimal("9" * 34 + ".9999"), Decimal("-0.0001")),
            "string": ("", "q" * 32 + "é😀"),
            "binary": (b"", b"\x00\xff"),
            "date": (dt.date(1, 1, 1), dt.date(9999, 12, 31)),
            "timestamp": (noon.replace(tzinfo=dt.UTC), dt.datetime(1900, 1, 1, tzinfo=dt.UTC)),
            "timestamp_ntz": (noon, dt.datetime(9999, 12, 31)),
            "array<int>": ([1, None], []),
            "map<string,int>": ([("k", 1), ("l", None)], []),
            "struct<a:int,l:array<string>>": ({"a": 1, "l": ["x"]}, {"a": None, "l": None}),
            "void": (None, None),
            "variant": ('{"a":[1,"é",null]}', "7"),
        }
        columns = [column(f"c{n}", kind) for n, kind in enumerate(samples)]
        data = {it.name: [*pair, None] for it, pair in zip(columns, samples.values(), strict=True)}
        rows = [{name: cells[n] for name, cells in data.items()} for n in range(3)]
        variant = columns[-1].name
        data[variant] = ebro.variant_from_json(data[variant])
        table = self._create(
            "types", columns, None, delta(**{"checkpoint.writeStatsAsStruct": True})
        )
        table.append(pa.table(data, table.schema))
        table.checkpoint()
        self._expect(
            "types",
            {0: [], 1: rows},
            features=["timestampNtz", "variantType"],
            variants=[variant],
            append={"c3": 1},
            appended=dict.fromkeys(data),
        )

    def orders(self):
        """Rows that are masked, updated and clustered, under a definition that changes."""
        properties = delta(
            enableDeletionVectors=True,
            enableChangeDataFeed=True,
            enableRowTracking=True,
            enableInCommitTimestamps=True,
            enableTypeWidening=True,
            checkpointPolicy="v2",
            **{"columnMapping.mode": "name", "feature.vacuumProtocolCheck": "supported"},
        )
        columns = [column("id", "bigint"), column("n", "int")]
        table = self._create("orders", columns, None, properties, cluster_by="id")
        first = [{"id": n, "n": n * 10} for n in range(8)]
        wide = {"id": 8, "amount": 2**40}
        table.append(first)
        table.alter.rename_column("n", "amount")
        table.alter.widen_column("amount", "bigint")
        table.append([wide])
        table.alter.set_domain_metadata("app", "state")
        table.optimize()
        table.delete("id = 1")
        table.checkpoint()
        offset = list(ebro.DeltaSource("orders", change_feed=True, **self.names))[-1].offset
        table.update({"amount": "amount + 1"}, "id = 2")

        def change(version, kind, row):
            return row | {"_change_type": kind, "_commit_version": version}

        before = [{"id": it["id"], "amount": it["n"]} for it in first] + [wide]
        updated = before[2] | {"amount": before[2]["amount"] + 1}
        latest = [before[0], updated, *before[3:]]
        update = [change(8, "update_preimage", before[2]), change(8, "update_postimage", updated)]
        written = {updated["id"]: 8, wide["id"]: 4}
        self._expect(
            "orders",
            {1: first, 6: before, 7: before[:1] + before[2:], 8: latest},
            features=[
                "changeDataFeed",
                "clustering",
                "columnMapping",
                "deletionVectors",
                "domainMetadata",
                "inCommitTimestamp",
                "rowTracking",
                "typeWidening",
                "v2Checkpoint",
                "vacuumProtocolCheck",
            ],
            domains={"app": "state"},
            feed={
                "from": 4,
                "rows": [change(4, "insert", wide), change(7, "delete", before[1]), *update],
            },
            # The rows came in the order of their ids, from 0.
            row_ids=[
                it | {"_row_id": it["id"], "_row_commit_version": written.get(it["id"], 1)}
                for it in latest
            ],
            append={"id": 9, "amount": 90},
            delete={"id": 3},
        )
        self.expected["sources"]["in the change feed"] = {
            "table": "orders",
            "offset": offset,
            "options": {"change_feed": True},
            "rows": update,
        }

    def rules(self):
        """Columns that fill themselves in, and rules that refuse rows."""
        invariant = json.dumps({"expression": {"expression": "n < 100"}})
        columns = [
            column("id", "bigint", identity=Identity(start=10, step=5)),
            pa.field("n", pa.int32(), False, {"delta.invariants": invariant}),
            column("parity", "int", generated="n % 2"),
            column("status", "string", default="'new'"),
        ]
        properties = delta(
            **{"columnMapping.mode": "id", "feature.materializePartitionColumns": "supported"}
        )
        table = self._create("rules", columns, "parity", properties)
        table.alter.add_constraint("positive", "n > 0")
        table.append({"n": [1, 2, 3]})
        rows = [{"id": 5 + 5 * n, "n": n, "parity": n % 2, "status": "new"} for n in (1, 2, 3, 4)]
        self._expect(
            "rules",
            {2: rows[:3]},
            features=[
                "allowColumnDefaults",
                "checkConstraints",
                "columnMapping",
                "generatedColumns",
                "identityColumns",
                "invariants",
                "materializePartitionColumns",
            ],
            append={"n": 4},
            appended=rows[3],
            refused=[{"n": 0}, {"n": 100}, {"n": None}, {"n": 1, "parity": 0}],
        )

    def iceberg(self):
        for version, rows in {1: [{"id": 1, "p": "a"}], 2: [{"id": 1, "p": "a", "l": [2]}]}.items():
            name, properties = f"iceberg{version}", {f"delta.enableIcebergCompatV{version}": True}
            ebro.write(name, rows, partition_by="p", table_properties=properties, **self.names)
            features = [f"icebergCompatV{version}"]
            self._expect(name, {0: rows}, features=features, append=rows[0] | {"id": 2})

    def downgraded(self):
        """A table that was sorted, and from which a reader feature was dropped."""
        rows = [{"id": n} for n in (3, 1, 2, 0)]
        properties = delta(enableDeletionVectors=True)
        ebro.write("downgraded", rows, table_properties=properties, **self.names)
        table = self.catalog.table("downgraded")
        table.delete("id = 0")
        table.drop_feature("deletionVectors")
        latest = table.optimize(sort_by="id").version
        self._expect(
            "downgraded",
            {0: rows, latest: rows[:3]},
            features=["checkpointProtection"],
            sorted_by=["id"],
            append={"id": 4},
        )

    def sink(self):
        """A place that outlived the log's clean-up, and that a restore then took back."""
        rows = [{"id": n} for n in range(3)]
        places = [{"file": "é.csv", "line": n} for n in range(3)]
        sink = ebro.DeltaSink("jobs.load", "load", **self.names)
        for batch in (0, 1):
            sink.write([rows[batch]], batch, places[batch])
        table = self.catalog.table("jobs.load")
        table.checkpoint()
        table.clean_log(0, force=True)
        sink.write([rows[2]], 2, places[2])
        table.restore(1)
        self._expect(
            "jobs.load",
            {1: rows[:2], 2: rows, 3: rows[:2]},
            history={2: {"jobName": "load", "batchId": 2, "checkpoint": places[2]}},
        )
        self.expected["sinks"]["jobs.load"] = {
            "name": "load",
            "last": {"batch_id": 1, "checkpoint": places[1], "rows": [rows[1]]},
            "next": {"batch_id": 2, "checkpoint": places[2], "rows": [rows[2]]},
            "rows": rows,
        }

    def deleted_keys(self):
        """Two levels of deleted keys: the first is too large for the second to absorb."""

        def row(key, lsn):
            return {"id": key, "lsn": lsn}

        def events(op, keys, lsn):
            return [row(key, lsn) | {"op": op} for key in keys]

        options = {"keys": ["id"], "sequence_by": ["lsn"], "delete_when": "op = 'delete'"}
        many = random.Random(0).sample(range(10, 2**62), 10_500)
        columns = [column("id", "bigint"), column("lsn", "int")]
        retention = {"ebro.deletedKeyRetentionDuration": "interval 365000 days"}
        table = self._create("jobs.customers", columns, None, retention)
        table.apply_changes(events("put", [1, 2, 3], 1), **options)
        table.apply_changes(events("delete", [1, *many], 5), **options)
        table.apply_changes(events("delete", [2], 5), **options)
        table.checkpoint()
        versions = {1: [row(key, 1) for key in (1, 2, 3)], 3: [row(3, 1)]}
        self._expect("jobs.customers", versions)
        self.expected["events"]["jobs.customers"] = {
            "options": options,
            "late": events("put", [1, 2, many[-1]], 4),
            "new": events("put", [1], 6) + events("delete", [3], 6),
            "rows": [row(1, 6)],
        }

    def history(self):
        """Deleted keys of two columns, one of which was renamed and one widened afterwards."""

        def event(op, key, lsn, name="area"):
            return {name: "north", "id": key, "lsn": lsn, "op": op}

        def row(key, since, until):
            return {
                "area": "north",
                "id": key,
                "lsn": since,
                "_valid_from": since,
                "_valid_to": until,
            }

        options = {"sequence_by": ["lsn"], "delete_when": "op = 'delete'", "history": True}
        columns = [column("region", "string"), column("id", "int"), column("lsn", "bigint")]
        properties = delta(enableTypeWidening=True, **{"columnMapping.mode": "name"})
        table = self._create("jobs.history", columns, None, properties)
        first = [event(*it, "region") for it in (("put", 1, 1), ("delete", 1, 5), ("delete", 2, 5))]
        table.apply_changes(first, keys=["region", "id"], **options)
        table.alter.rename_column("region", "area")
        table.alter.widen_column("id", "bigint")
        self._expect("jobs.history", {3: [row(1, 1, 5)]})
        self.expected["events"]["jobs.history"] = {
            "options": options | {"keys": ["area", "id"]},
            "late": [event("put", 1, 1)],
            "new": [event("put", 2, 3)],
            "rows": [row(1, 1, 5), row(2, 3, 5)],
        }

    def plans(self):
        """Each is for writing `data` to a table of `before` that is partitioned by p."""
        before, data = [{"id": 1, "p": "a"}, {"id": 2, "p": "b"}], [{"id": 3, "p": "b"}]
        wider = [data[0] | {"more": True}]
        plans = {
            "SQL with a parameter": WritePlan(
                "overwrite", replace_where="p = :p", params={"p": "b"}
            ),
            "an expression": WritePlan("overwrite", replace_where=pc.field("id") >= 2),
            "dynamic partitions": WritePlan("overwrite", partition_overwrite="dynamic"),
        }
        cases = {name: (plan, data, before[:1] + data, {}) for name, plan in plans.items()}
        cases["an append that merges"] = (
            WritePlan(
                schema_mode="merge", app_transaction=("plan", 3), commit_metadata={"by": [1]}
            ),
            wider,
            [it | {"more": None} for it in before] + wider,
            {"transactions": {"plan": 3}, "history": {1: {"by": [1]}}},
        )
        cases["a replacement"] = (
            WritePlan("replace", partition_by="more", table_properties={"k": "v"}, description="d"),
            wider,
            wider,
            {
                "metadata": {
                    "partition_columns": ["more"],
                    "properties": {"k": "v"},
                    "description": "d",
                }
            },
        )
        for name, (plan, written, rows, more) in cases.items():
            self.expected["plans"][name] = {
                "plan": json.loads(plan.to_json()),
                "before": before,
                "data": written,
                "after": {"versions": {1: rows}, **more},
            }


def readable(value, indent=""):
    """JSON with a row on each line. Values that JSON lacks are spelt as by `str`."""
    text = json.dumps(value, default=str, ensure_ascii=False)
    if not isinstance(value, dict | list) or len(text) <= 90:
        return text
    inner = indent + "  "
    if isinstance(value, list):
        lines, ends = [readable(it, inner) for it in value], "[]"
    else:
        lines, ends = [f'"{key}": {readable(it, inner)}' for key, it in value.items()], "{}"
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{ends[1]}"


def check_portable(directory):
    """A set must not know where it was made, nor need what git does not keep."""
    for file in sorted(directory.rglob("*"), reverse=True):
        if file.is_dir():
            if not any(file.iterdir()):
                file.rmdir()
            continue
        content = file.read_bytes()
        if content.startswith(b"PAR1") and "_delta_log" in file.parts:
            content += str(pq.ParquetFile(file).read().to_pylist()).encode()
        if directory.parent.name.encode() in content:
            sys.exit(f"{file.relative_to(directory)} holds an absolute path")


def main():
    target = Path(__file__).parent / ebro.__version__
    if target.exists():
        sys.exit(f"{target} exists, and a stored set is never written again")
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch) / "set"
        maker = Maker(made / "warehouse")
        for name, method in vars(Maker).items():
            if not name.startswith("_"):
                method(maker)
        (made / "expected.json").write_text(readable(maker.expected) + "\n", encoding="utf-8")
        check_portable(made)
        shutil.copytree(made, target)


if __name__ == "__main__":
    main()
