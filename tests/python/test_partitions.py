import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa
import pytest

import ebro
import generate
from ebro import DeltaTable
from support import actions, add, as_path, field, refused, table_of, values

ONE = pa.table({"id": [1]})


def logged(path, column="p"):
    return {add["partitionValues"][column] for add in actions(path, 0, "add")}


@pytest.mark.case(1)
def test_null_and_empty_are_the_same_partition(path):
    ebro.write(path, {"id": [1, 2, 3], "p": [None, "", "x"]}, partition_by="p")
    assert logged(path) == {None, "x"}
    assert values(path, filters="p IS NULL") == [1, 2]
    DeltaTable(path).checkpoint()
    assert values(path, filters="p IS NULL") == [1, 2]


def test_an_empty_value_breaks_not_null(path):
    schema = pa.schema([("id", pa.int64()), pa.field("p", pa.string(), nullable=False)])
    table = DeltaTable.create(path, schema, partition_by="p")
    with refused(path, ebro.ConstraintViolationError, "'p'"):
        table.append({"id": [1], "p": [""]})


@pytest.mark.case(2)
@pytest.mark.case(3)
@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (pa.decimal128(6, 3), Decimal("2.5"), "2.500"),
        (pa.decimal128(20, 10), Decimal("-1E-10"), "-0.0000000001"),
        (pa.float64(), 1e10, "1.0E10"),
        (pa.float64(), -math.inf, "-Infinity"),
        (pa.float32(), 3.0, "3.0"),
        (pa.bool_(), True, "true"),
        (pa.int8(), -7, "-7"),
        (pa.binary(), b"\x01a", "\x01a"),
        (pa.date32(), dt.date(1, 2, 3), "0001-02-03"),
        (
            pa.timestamp("us", "UTC"),
            dt.datetime(2020, 5, 6, 7, 8, 9, 123, dt.UTC),
            "2020-05-06T07:08:09.000123Z",
        ),
        (pa.timestamp("us"), dt.datetime(1969, 12, 31, 23, 59, 59), "1969-12-31 23:59:59.000000"),
    ],
)
def test_values_are_logged_as_spark_logs_them(path, kind, value, text):
    rows = pa.table({"p": pa.array([value], kind), "id": [1]})
    ebro.write(path, rows, partition_by="p")
    assert logged(path) == {text}
    assert DeltaTable(path).read_arrow(filters=[("p", "=", value)]) == rows


@pytest.mark.case(2)
def test_a_decimal_without_its_scale_is_read(path):
    fields = [field("id", "long"), field("p", "decimal(6,3)")]
    table = table_of(
        path, fields, add(path, "f", ONE, partitionValues={"p": "2.5"}), partition_by="p"
    )
    assert values(table, "p", "p = 2.5") == [Decimal("2.500")]


@pytest.mark.case(3)
def test_both_spellings_of_a_timestamp_are_read(path):
    table = table_of(
        path,
        [field("id", "long"), field("p", "timestamp")],
        add(path, "a", ONE, partitionValues={"p": "2020-05-06T07:08:09.000123Z"}),
        add(path, "b", ONE, partitionValues={"p": "2020-05-06 07:08:10"}),
        partition_by="p",
    )
    assert values(table, "p", "p = '2020-05-06 07:08:09.000123'") == [
        dt.datetime(2020, 5, 6, 7, 8, 9, 123, dt.UTC)
    ]
    assert table.count("p = TIMESTAMP '2020-05-06 09:08:10+02:00'") == 1


def test_a_value_that_is_not_of_its_type_is_an_error(path):
    fields = [field("id", "long"), field("p", "integer")]
    table = table_of(
        path, fields, add(path, "f", ONE, partitionValues={"p": "x"}), partition_by="p"
    )
    with pytest.raises(ebro.CorruptTableError, match="'x' of f is not a valid int"):
        table.read_arrow()


@pytest.mark.case(4)
def test_values_that_look_like_paths(path):
    texts = ["x/y", "/x/", "5%", "k=v", "é", "..", "a b+c", "a:b", "%2F", "\0\n", "é/" * 300]
    ebro.write(path, {"id": range(len(texts)), "p": texts}, partition_by="p")
    table = DeltaTable(path)
    assert table.read_arrow().sort_by("id")["p"].to_pylist() == texts
    assert all(
        as_path(file).is_file() and as_path(file).parent.parent == path for file in table.files()
    )
    assert any(add["path"].startswith("p=a%253Ab/") for add in actions(path, 0, "add"))


@pytest.mark.case(4)
def test_a_value_comes_from_the_log_and_not_from_the_directory(path):
    action = add(path, "p=x/f", ONE, partitionValues={"p": "y"})
    table = table_of(path, [field("id", "long"), field("p", "string")], action, partition_by="p")
    assert (values(table, "p"), table.count("p = 'x'")) == (["y"], 0)


@pytest.mark.case(5)
def test_a_logged_path_is_decoded_exactly_once(path):
    action = add(path, "p=m n%3Ao/f.parquet", ONE, uri="p=m%20n%253Ao/f.parquet")
    table = table_of(path, [field("id", "long")], action)
    assert values(table) == [1]
    assert table.files() == [str(path / "p=m n%3Ao/f.parquet")]


@pytest.mark.case(5)
def test_a_written_path_is_encoded_exactly_once(path):
    ebro.write(path, {"id": [1], "p": ["m n:o"]}, partition_by="p")
    (added,) = actions(path, 0, "add")
    directory, name = added["path"].split("/")
    assert directory == "p=m%20n%253Ao"
    assert (as_path(path) / "p=m n%3Ao" / name).is_file()


@pytest.mark.parametrize("seed", range(3))
def test_rows_keep_their_partitions(path, seed):
    rows = generate.table(seed, 150)
    ebro.write(path, rows, partition_by=["boolean", "FLOAT", "timestamp", "decimal38"])
    generate.assert_same(DeltaTable(path).read_arrow(), rows)


def test_spilling_gives_each_partition_one_file_and_keeps_its_order(path, configure):
    configure(memory_limit=4 << 20)
    rows = pa.table({"id": range(300_000), "p": [n * 7 % 200 for n in range(300_000)]})
    assert ebro.write(path, rows.to_reader(1000), partition_by="p").files_added == 200
    table = DeltaTable(path)
    assert table.read_arrow(filters="p = 7")["id"].to_pylist() == list(range(1, 300_000, 200))
    assert table.read_arrow().sort_by("id") == rows


def test_a_failed_spill_is_an_error(path, configure):
    configure(memory_limit=4 << 20, spill_directory=path.parent / "missing")
    rows = pa.table({"id": range(300_000), "p": [n % 200 for n in range(300_000)]})
    with refused(path, ebro.StorageError, "spilling"):
        ebro.write(path, rows, partition_by="p")


@pytest.mark.parametrize(
    ("columns", "message"),
    [(["nope"], "no column 'nope'"), (["l"], "cannot be a partition"), (["id", "ID"], "twice")],
)
def test_bad_partition_columns(path, columns, message):
    with refused(path, ebro.InvalidArgumentError, message):
        ebro.write(path, {"id": [1], "l": [[1]]}, partition_by=columns)
