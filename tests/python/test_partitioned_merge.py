"""A source that spills is joined by partitions, and gives what the join in memory does."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import ebro
from support import counts, refused, table_with

ROW_COUNT = 12_000


def make_rows(random, keys):
    return pa.table(
        {
            "id": pa.array(keys, mask=keys % 997 == 0),
            "name": [f"name {it % 5000}" for it in keys],
            "value": random.integers(0, 100, len(keys)),
            "tags": [[it] * (it % 3) for it in keys.tolist()],
        }
    )


def upsert(merge):
    return merge.when_matched_update_all().when_not_matched_insert_all()


def synchronize(merge):
    merge = merge.when_matched_delete("s.value < 20").when_matched_update(
        {"value": "t.value + s.value"}
    )
    return merge.when_not_matched_insert_all("s.value > 50").when_not_matched_by_source_delete(
        "t.value > 70"
    )


def delete_matches(merge):
    return merge.when_matched_delete()


@pytest.mark.parametrize(
    ("condition", "add_clauses"),
    [
        ("t.id = s.id", upsert),
        ("t.id = s.id AND t.name = s.name AND t.value < s.value", synchronize),
        ("t.id + 1 = s.id + 1 AND t.value > 30 AND s.value < 60", synchronize),
        ("t.name = s.name AND t.value < s.value", delete_matches),
        ("t.id <=> s.id", delete_matches),
        ("t.id % 2 = s.id % 2 AND t.value = 7", delete_matches),
        ("t.id < 40 AND t.id BETWEEN s.id AND s.id", upsert),
    ],
)
def test_the_result_is_that_of_the_join_in_memory(
    tmp_path, configure, masks, condition, add_clauses
):
    random = np.random.default_rng(1)
    target = make_rows(random, random.integers(0, 2 * ROW_COUNT, ROW_COUNT))
    source = make_rows(random, random.permutation(2 * ROW_COUNT)[:ROW_COUNT])
    results = []
    for memory_limit in (None, 1 << 20):
        configure(memory_limit=memory_limit)
        properties = {"enableDeletionVectors": masks, "enableChangeDataFeed": True}
        table = table_with(tmp_path / str(memory_limit), target[:7000], **properties)
        table.append(target[7000:])
        table.delete("value = 99")
        report = add_clauses(table.merge(source, condition)).execute()
        order = [(name, "ascending") for name in ("id", "name", "value")]
        rows = table.read_arrow().drop_columns("tags").sort_by(order)
        tag_count = len(pc.list_flatten(table.read_arrow()["tags"]))
        results.append((counts(report), rows, tag_count))
    assert sum(results[0][0]) > 0
    assert results[0] == results[1]


@pytest.mark.parametrize("condition", ["t.id = s.id", "t.id BETWEEN s.id AND s.id", None])
def test_duplicates_far_apart_are_refused(path, configure, condition):
    configure(memory_limit=1 << 20)
    table = table_with(path, {"id": [5], "value": [0]})
    source = pa.table({"id": np.append(np.arange(50_000), 5), "value": np.ones(50_001, "i8")})
    with refused(path, ebro.InvalidArgumentError, "more than one .* id = 5"):
        upsert(table.merge(source, condition)).execute() if condition else table.merge_keyed(
            source, "id"
        )
