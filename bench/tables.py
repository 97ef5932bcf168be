"""Rows and tables as fixtures: each has a name, says what it needs, and makes itself."""

import functools
import importlib.util
import json
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import ebro
from bench.shapes import SHAPES

CODEC = "delta.parquet.compression.codec"
TINY, TENFOLD = "100 rows of ", "ten times "
ONE_FILE, PARTITIONS = "one file", "10,000 partitions"
WITH_BLOOM_FILTERS = "deltalake with Bloom filters"


@dataclass(frozen=True)
class Rows:
    shape: str
    size: str = ""

    def __str__(self):
        return self.size + self.shape

    def count(self, scratch):
        usual = round(scratch.rows * SHAPES[self.shape][1])
        return {TINY: 100, TENFOLD: 10 * usual}.get(self.size, usual)

    def make(self, path, scratch):
        rows = SHAPES[self.shape][0](self.count(scratch))
        with pa.ipc.new_file(path, rows.schema) as file:
            file.write_table(rows)

    def load(self, scratch):
        return pa.ipc.open_file(pa.OSFile(scratch / self)).read_all()


def spark_session():
    from tests.spark.session import delta_session

    return delta_session({"spark.driver.memory": "4g", "spark.log.level": "ERROR"})


def write_with_spark(path, rows, codec="snappy"):
    pq.write_table(rows, source := f"{path}.parquet", row_group_size=500_000)
    frame = spark_session().read.parquet(source)
    frame.write.format("delta").option("compression", codec).save(path)
    Path(source).unlink()


def write_with_bloom_filters(path, rows):
    column = deltalake.ColumnProperties(
        bloom_filter_properties=deltalake.BloomFilterProperties(True, fpp=0.01)
    )
    properties = deltalake.WriterProperties(compression="SNAPPY", column_properties={"sku": column})
    deltalake.write_deltalake(path, rows, writer_properties=properties)


WRITERS = {
    "deltalake": deltalake.write_deltalake,
    "Ebro": ebro.write,
    "Spark": write_with_spark,
    "deltalake in zstd": functools.partial(
        deltalake.write_deltalake, writer_properties=deltalake.WriterProperties(compression="ZSTD")
    ),
    "Ebro in Snappy": functools.partial(ebro.write, table_properties={CODEC: "snappy"}),
    "Spark in zstd": functools.partial(write_with_spark, codec="zstd"),
    WITH_BLOOM_FILTERS: write_with_bloom_filters,
}


def write_small_files(path, rows, count):
    """The rows, as deltalake writes them in so many appends, but in one commit."""
    size = len(rows) // count
    adds = []
    for index in range(count):
        part = Path(f"{path} part")
        deltalake.write_deltalake(part if index else path, rows.slice(index * size, size))
        for file in part.glob("*.parquet"):
            file.rename(Path(path, file.name))
            lines = (part / f"_delta_log/{0:020}.json").read_text().splitlines()
            adds += [line for line in lines if "add" in json.loads(line)]
            shutil.rmtree(part)
    Path(path, f"_delta_log/{1:020}.json").write_text("\n".join(adds) + "\n")


def with_parts(rows, parts):
    return rows.append_column("part", pa.array(np.arange(len(rows)) * parts // len(rows)))


@dataclass(frozen=True)
class Table:
    rows: Rows
    writer: str = "deltalake"
    layout: str | int = ""  # A number is of small files.
    feature: str = ""

    def __str__(self):
        layout = f"{self.layout:,} files" if isinstance(self.layout, int) else self.layout
        return (
            f"{self.rows}{layout and ' in ' + layout} by {self.writer}"
            f"{self.feature and ' with ' + self.feature}"
        )

    @property
    def needs(self):
        return [replace(self, feature="") if self.feature else self.rows]

    @property
    def is_available(self):
        has_spark = importlib.util.find_spec("pyspark") and Path(sys.prefix, "spark").exists()
        return has_spark or not self.writer.startswith("Spark")

    def make(self, path, scratch):
        if self.feature:
            scratch.link(self.needs[0], path)
            ebro.DeltaTable(path).alter.set_properties({f"delta.{self.feature}": True})
            return
        rows, write = self.rows.load(scratch), WRITERS[self.writer]
        if isinstance(self.layout, int):
            write_small_files(path, rows, self.layout)
        elif self.layout == PARTITIONS:
            write(path, with_parts(rows, 10_000), partition_by=["part"])
        elif self.layout == ONE_FILE:
            write(path, rows, target_file_size=2**40)
        else:
            write(path, rows)


ORDERS = Rows("orders")
LINEITEM = Rows("lineitem")
USUAL = [Rows(it) for it in SHAPES]
OTHER_SIZES = [Rows("lineitem", TINY), Rows("lineitem", TENFOLD)]
