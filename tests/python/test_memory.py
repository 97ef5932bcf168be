"""Small inputs that decode to far more than the memory limit."""

import textwrap
from pathlib import Path

import pyarrow as pa
import pytest

import ebro
from memory_probe import get_bound_mb
from support import refused, run_python, table_with, tuples

LIMIT = 64 << 20
PRELUDE = f"""
import os, sys
sys.path.append({str(Path(__file__).parent)!r})
import ebro, numpy as np, pyarrow as pa, pyarrow.compute as pc, pyarrow.parquet as pq
from memory_probe import measure_growth_mb
os.chdir(sys.argv[1])
ROWS, LONG = 15_000, "x" * 40_000  # 600 MB.
ids = np.arange(ROWS)
long_values = pa.DictionaryArray.from_arrays(np.zeros(ROWS, "i4"), [LONG])
def sum_lengths(path="t"):
    batches = ebro.DeltaTable(path).scan_batches(["s"])
    return sum(pc.sum(pc.binary_length(it["s"])).as_py() or 0 for it in batches)
def create_short_table(**options):
    ebro.write("t", {{"id": ids, "k": ids * 0, "s": ["x"] * ROWS}}, **options)
    return ebro.DeltaTable("t")
"""
TOTAL_LENGTH = 15_000 * 40_000


def check_growth(directory, setup, operation, expected, *, check="result", memory_limit=LIMIT):
    """`check` is evaluated after `operation`, whose value is `result`."""
    steps = [
        PRELUDE,
        f"ebro.configure(memory_limit={memory_limit})",
        textwrap.dedent(setup),
        f"growth_mb, result = measure_growth_mb(lambda: {operation})",
        f"print(growth_mb, {check})",
    ]
    growth_mb, actual = map(int, run_python("\n".join(steps), directory).split())
    assert actual == expected
    assert growth_mb < get_bound_mb(memory_limit)


@pytest.mark.parametrize(
    "column",
    [
        "long_values",
        "pa.RunEndEncodedArray.from_arrays([ROWS], [LONG])",
        "__import__('polars').select(s=__import__('polars').repeat(LONG, ROWS))"
        ".to_arrow(compat_level=__import__('polars').CompatLevel.newest())['s']",
    ],
    ids=["dictionary", "runs", "views"],
)
@pytest.mark.parametrize("partition_by", [None, "k"])
def test_writing_an_encoded_column(tmp_path, column, partition_by):
    setup = f"rows = pa.table({{'k': ids % 3, 's': {column}}})"
    operation = f"ebro.write('t', rows, partition_by={partition_by!r})"
    check_growth(tmp_path, setup, operation, TOTAL_LENGTH, check="sum_lengths()")


def test_writing_list_views_of_one_dictionary(tmp_path):
    setup = "lists = pa.ListViewArray.from_arrays(np.zeros(300, 'i4'), [50] * 300, long_values)"
    check_growth(tmp_path, setup, "ebro.write('t', pa.table({'s': lists})).rows_inserted", 300)


def test_one_value_over_2_gib_is_refused_by_name(path):
    size = (2 << 30) + 1
    offsets = pa.array([0, 1, size + 1], pa.int64()).buffers()[1]
    buffers = [None, offsets, pa.allocate_buffer(size + 1)]
    table = table_with(path, {"blob": [b"a"]})
    with refused(path, ebro.InvalidArgumentError, "'blob' has a value of more than 2 GiB"):
        table.append(pa.table({"blob": pa.Array.from_buffers(pa.large_binary(), 2, buffers)}))


@pytest.mark.parametrize(
    "statement",
    [
        "update({'s': ':value'}, params={'value': LONG})",
        "update({'s': 'lpad(s, 40000)'})",
        "update({'s': 'if(k = 0, concat(s, :value), s)'}, params={'value': LONG[1:]})",
        "merge(source, 't.k = s.k').when_matched_update({'s': 's.s'}).execute()",
        "merge(source, 't.k = s.k AND t.s < s.s').when_matched_update({'s': 's.s'}).execute()",
    ],
    ids=["constant", "function", "conditional", "join", "pairs"],
)
def test_dml_that_multiplies_bytes(tmp_path, masks, statement):
    setup = f"""
        table = create_short_table(table_properties={{"delta.enableDeletionVectors": {masks}}})
        source = pa.table({{"k": np.arange(5000), "s": [LONG] + ["z"] * 4999}})
    """
    check_growth(tmp_path, setup, f"table.{statement}", TOTAL_LENGTH, check="sum_lengths()")


@pytest.mark.parametrize(
    "options", ["{}", "dict(use_dictionary=False, column_encoding={'s': 'DELTA_BYTE_ARRAY'})"]
)
@pytest.mark.parametrize(
    ("operation", "deleted_count"),
    [
        ("sum_lengths()", 0),
        ("table.delete('id = 30000')", 1),
        ("table.optimize(z_order_by='id')", 0),
    ],
    ids=["scan", "delete", "sort"],
)
def test_a_file_whose_common_value_is_long(tmp_path, options, operation, deleted_count):
    setup = f"""
        os.mkdir("t")
        short = pa.array(np.arange(30_000).astype(str))
        values = pa.chunked_array([short, *[pa.array([LONG] * 100)] * 150])
        rows = pa.table({{"id": np.arange(len(values)), "s": values}})
        pq.write_table(rows, "t/a.parquet", write_batch_size=100, **{options})
        ebro.convert("t")
        table = ebro.DeltaTable("t")
    """
    expected = TOTAL_LENGTH + 138_890 - 40_000 * deleted_count
    check_growth(tmp_path, setup, operation, expected, check="sum_lengths()")


def test_rare_long_strings_reserve_no_memory(tmp_path):
    setup = """
        ebro.write("t", {"s": [f"{i}{LONG}" if i % 2000 == 0 else "ok" for i in range(400_000)]})
        table = ebro.DeltaTable("t")
    """
    check_growth(tmp_path, setup, "len(table.read_arrow())", 400_000)


@pytest.mark.parametrize("memory_limit", [LIMIT, None])
@pytest.mark.parametrize(
    "operation",
    [
        "table.merge_keyed(pa.table({'id': np.arange(20_000)}), 'id')",
        "table.append(pa.table({'id': np.arange(20_000)} | dict.fromkeys(names, values)))",
        "table.append('sparse.jsonl')",
    ],
    ids=["absent columns", "dense", "json"],
)
def test_a_table_of_2000_columns(tmp_path, memory_limit, operation):
    setup = """
        names = [f"c{i}" for i in range(2000)]
        schema = pa.schema({"id": pa.int64()} | dict.fromkeys(names, pa.float64()))
        table = ebro.DeltaTable.create("t", schema)
        values = np.random.default_rng(1).random(20_000)
        open("sparse.jsonl", "w").writelines(f'{{"c{i % 2000}": 1}}\\n' for i in range(20_000))
    """
    check_growth(tmp_path, setup, f"{operation}.rows_inserted", 20_000, memory_limit=memory_limit)


def test_concurrent_calls_share_the_limit(tmp_path):
    setup = """
        from concurrent.futures import ThreadPoolExecutor
        random = np.random.default_rng(1)
        def make_rows():
            columns = {f"c{i}": random.random(300_000) for i in range(6)}
            return pa.table({"id": random.permutation(300_000)} | columns)
        for index in range(12):
            ebro.write(f"t{index}", make_rows())
        source = make_rows()
        def merge(index):
            return ebro.DeltaTable(f"t{index}").merge_keyed(source, "id").rows_updated
    """
    check_growth(tmp_path, setup, "sum(ThreadPoolExecutor(12).map(merge, range(12)))", 3_600_000)


@pytest.mark.parametrize("memory_limit", [LIMIT, None])
def test_follow_transforms_a_large_file_in_slices(tmp_path, memory_limit):
    setup = "ebro.write('raw', pa.table({'s': long_values}))"
    operation = "ebro.follow('raw', 't', transform=lambda rows: rows.drop_null())"
    check_growth(
        tmp_path, setup, operation, TOTAL_LENGTH, check="sum_lengths()", memory_limit=memory_limit
    )


def test_a_spilled_source_keeps_no_long_value_with_its_keys(tmp_path):
    setup = """
        table = create_short_table()
        value = ["x" * 5_000_000]
        source = (pa.record_batch({"id": [it], "k": [0], "s": value}) for it in range(50))
    """
    check_growth(tmp_path, setup, "table.merge_keyed(source, 'id').rows_updated", 50)


def test_slices_with_distinct_keys_and_different_types_go_into_one_commit(tmp_path, configure):
    configure(memory_limit=1 << 20)
    table_with(tmp_path / "raw", {"id": range(70_000), "at": range(70_000)})
    row_counts = []

    def add_note(rows):
        row_counts.append(len(rows))
        note = "later" if len(row_counts) > 1 else None  # So the first slice has no type for it.
        return [it | {"note": note} for it in rows.to_pylist()]

    report = ebro.follow(tmp_path / "raw", tmp_path / "t", transform=add_note, keys="id")
    assert (len(row_counts) > 1, sum(row_counts), report.batches) == (True, 70_000, 1)
    notes = [note for *_, note in tuples(ebro.DeltaTable(tmp_path / "t"))]
    assert (len(notes), notes.count(None)) == (70_000, row_counts[0])


def test_a_transform_chooses_among_all_rows_of_a_repeated_key(tmp_path, configure):
    configure(memory_limit=1 << 20)
    table_with(tmp_path / "raw", {"id": [it % 7 for it in range(70_000)], "at": range(70_000)})

    def keep_earliest(rows):
        return list({it["id"]: it for it in reversed(rows.to_pylist())}.values())

    report = ebro.follow(tmp_path / "raw", tmp_path / "t", transform=keep_earliest, keys="id")
    assert report.batches == 1
    assert tuples(ebro.DeltaTable(tmp_path / "t")) == [(it, it) for it in range(7)]
