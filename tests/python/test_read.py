import datetime as dt
import struct
import uuid
import zlib

import pyarrow as pa
import pytest

import ebro
import generate
from ebro import DeltaTable
from support import actions, add, commit, field, table_of, values

ID = [field("id", "long")]
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def z85(data):
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(Z85[word // 85**place % 85] for (word,) in words for place in range(4, -1, -1))


def deletion_vector(path, storage, positions):
    """The descriptor of a vector of positions below 65,536, which is stored as asked."""
    header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(positions) - 1, 16)
    bitmap = header + struct.pack(f"<{len(positions)}H", *positions)
    descriptor = {"storageType": storage, "sizeInBytes": len(bitmap), "cardinality": len(positions)}
    if storage == "i":
        return descriptor | {"pathOrInlineDv": z85(bitmap)}
    name = uuid.UUID(int=0x1234_5678_9ABC_DEF0 << 64 | 77)
    file = path / "a b" / f"deletion_vector_{name}.bin"
    file.parent.mkdir(parents=True)
    file.write_bytes(
        struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    where = file.as_uri() if storage == "p" else "a b" + z85(name.bytes)
    return descriptor | {"pathOrInlineDv": where, "offset": 1}


def masked(path, vector, rows=10):
    data = pa.table({"id": range(rows), "l": [[n] for n in range(rows)]})
    fields = [*ID, field("l", {"type": "array", "elementType": "long", "containsNull": True})]
    action = add(
        path,
        "f",
        data,
        stats={"numRecords": rows},
        write={"row_group_size": 5},
        deletionVector=vector,
    )
    return table_of(path, fields, action, features=["deletionVectors"])


@pytest.mark.case(33)
@pytest.mark.parametrize("storage", "iup")
def test_deletion_vectors_mask_physical_positions(path, storage):
    table = masked(path, deletion_vector(path, storage, [1, 6]))
    assert table.count() == 8
    assert values(table, filters="id >= 5") == [5, 7, 8, 9]
    assert values(table, "l", limit=3) == [[0], [2], [3]]
    assert table.count("10 / (id - 6) > 0") == 3


@pytest.mark.case(34)
def test_a_count_from_the_log_leaves_masked_rows_out(path):
    table = masked(path, deletion_vector(path, "i", [0, 3]), rows=5)
    (path / "f").unlink()
    assert table.count() == 3


def test_the_protocols_own_inline_vector(path):
    text = "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    table = masked(
        path, {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": 40, "cardinality": 6}, 30
    )
    assert set(range(30)) - set(values(table)) == {3, 4, 7, 11, 18, 29}


def test_a_vector_survives_a_checkpoint_and_an_overwrite_removes_it_by_name(path):
    vector = deletion_vector(path, "u", [1, 6])
    masked(path, vector).checkpoint()
    assert ebro.write(path, {"id": [1]}, mode="overwrite").rows_deleted == 8
    assert actions(path, 1, "remove")[0]["deletionVector"] == vector
    assert values(path) == [1]


def test_a_damaged_vector_is_an_error(path):
    table = masked(path, deletion_vector(path, "u", [1]))
    (file,) = path.glob("*/*.bin")
    file.write_bytes(file.read_bytes()[:-6] + b"\x02\x00" + file.read_bytes()[-4:])
    with pytest.raises(ebro.CorruptTableError, match="deletion vector.*checksum"):
        table.read_arrow()


@pytest.mark.case(24)
def test_id_mode_matches_by_field_id_and_not_by_name(path):
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    ids = [
        pa.field(name, pa.int64(), metadata={"PARQUET:field_id": n})
        for name, n in (("col-1", "2"), ("other", "1"))
    ]
    action = add(path, "f", pa.table([[4], [5]], schema=pa.schema(ids)))
    table = table_of(
        path,
        [field("id", "long", **mapping)],
        action,
        features=["columnMapping"],
        properties={"delta.columnMapping.mode": "id"},
    )
    assert values(table) == values(table, filters="id = 5") == [5]


@pytest.mark.case(16)
def test_int96_keeps_far_dates(path):
    times = [dt.datetime(2001, 1, 1, tzinfo=dt.UTC), dt.datetime(9999, 12, 31, tzinfo=dt.UTC)]
    action = add(path, "f", pa.table({"t": times}), write={"use_deprecated_int96_timestamps": True})
    table = table_of(path, [field("t", "timestamp")], action)
    assert values(table, "t") == times
    assert table.read_arrow()["t"].type == pa.timestamp("us", "UTC")
    assert values(table, "t", "t > '9000-01-01'") == times[1:]


@pytest.mark.on_disk
def test_a_file_may_be_elsewhere_in_the_store_but_not_in_another(path, tmp_path):
    action = add(
        tmp_path, "other table/f", pa.table({"id": [1]}), uri=(tmp_path / "other table/f").as_uri()
    )
    table = table_of(path, ID, action)
    assert values(table) == [1]
    commit(path, 1, add(path, "g", uri="s3://bucket/g"))
    with pytest.raises(ebro.UnsupportedFeatureError, match="s3://"):
        table.read_arrow()


def test_a_missing_cut_or_mistyped_file_is_an_error_that_names_it(path):
    table = table_of(path, ID, add(path, "data.parquet", pa.table({"id": ["text"]})))
    with pytest.raises(
        ebro.CorruptTableError, match=r"data\.parquet.*string where the table has bigint"
    ):
        table.read_arrow()
    (path / "data.parquet").write_bytes((path / "data.parquet").read_bytes()[:-9])
    with pytest.raises(ebro.CorruptTableError, match=r"data\.parquet"):
        list(table.scan_batches())
    (path / "data.parquet").unlink()
    with pytest.raises(ebro.StorageError, match=r"data\.parquet is gone"):
        table.to_polars()


def test_text_that_is_not_utf8_never_reaches_polars(path):
    table = table_of(
        path,
        [field("s", "string")],
        add(path, "f", pa.table({"s": pa.array([b"\xff"]).view(pa.string())})),
    )
    with pytest.raises(ebro.CorruptTableError, match="UTF-8"):
        table.to_polars()


def test_a_limit_stops_before_later_files(path):
    for number in range(4):
        ebro.write(path, {"id": [number] * 10})
    table = DeltaTable(path)
    (path / table.files()[3]).unlink()
    assert values(table, limit=11) == [0] * 10 + [1]
    assert values(table, filters="id + 0 = 0", limit=2) == [0, 0]
    assert table.read_arrow(limit=0).shape == (0, 1)


def test_columns(path):
    ebro.write(path, {"a": [1, 2], "B": ["x", "y"], "p": [5, 5]}, partition_by="p")
    table = DeltaTable(path)
    assert table.read_arrow(["p", "b"], "a = 2").to_pylist() == [{"p": 5, "B": "y"}]
    assert table.read_arrow([]).shape == (2, 0)
    with pytest.raises(
        ebro.InvalidArgumentError, match="no column 'nothing'; the columns are a, B, p"
    ):
        table.read_arrow(["nothing"])


def test_small_morsels_of_one_row_group_give_the_same_rows_in_order(path, configure):
    rows = generate.table(1, 60_000)
    ebro.write(path, rows)
    configure(threads=4, memory_limit=1 << 20)
    table = DeltaTable(path)
    batches = list(table.scan_batches(batch_size=1000))
    assert max(batch.num_rows for batch in batches) <= 1000
    assert pa.Table.from_batches(batches)["id"] == rows["id"]
    generate.assert_same(pa.Table.from_batches(batches), rows)
    generate.assert_same(
        table.read_arrow(filters="id % 9000 = 0"), rows.take(list(range(0, 60_000, 9000)))
    )


def test_a_stream_is_read_once(path):
    ebro.write(path, {"id": range(10)})
    stream = DeltaTable(path).scan_batches(batch_size=4)
    assert (stream.schema.names, next(stream).num_rows, pa.table(stream).num_rows) == (["id"], 4, 6)
    with pytest.raises(ebro.InvalidArgumentError, match="scan again"):
        pa.table(stream)


def test_pandas_keeps_large_integers_beside_nulls(path):
    ebro.write(path, {"full": [1, 2], "gaps": [2**53 + 1, None]})
    frame = DeltaTable(path).to_pandas()
    assert ([str(kind) for kind in frame.dtypes], frame["gaps"][0]) == (
        ["int64", "Int64"],
        2**53 + 1,
    )


def test_locations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ebro.write("a 5%/t/", {"id": [1]})
    table = DeltaTable("a 5%/../a 5%/t")
    monkeypatch.chdir("/")
    assert values(table) == values((tmp_path / "a 5%/t").as_uri()) == [1]
    ebro.write(f"memory://{tmp_path.name}", {"id": [2]})
    assert values(f"memory://{tmp_path.name}") == [2]
    with pytest.raises(ebro.TableNotFoundError, match="not a Delta table"):
        DeltaTable(tmp_path)
    with pytest.raises(ebro.UnsupportedFeatureError, match="ftp://"):
        ebro.write("ftp://host/t", {"id": [1]})
