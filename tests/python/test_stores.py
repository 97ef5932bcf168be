"""What stores do wrong, or differently, on mocks that Python threads serve."""

import base64
import hashlib
import itertools
import json
import threading
import time
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import DeltaTable, _native
from support import values
from tests.cloud import mocks


def write(mock, data, **options):
    return ebro.write(mock.uri, data, storage_options=mock.options, **options)


def table_on(mock):
    return DeltaTable(mock.uri, storage_options=mock.options)


def data_files(mock):
    return [key for key in mock.objects if key.endswith(".parquet") and "_delta_log" not in key]


def requests_of(mock, work):
    _native.finish_background_work()
    mock.requests.clear()
    work()
    _native.finish_background_work()
    return list(mock.requests)


def range_sizes(requests):
    spans = [it.headers["range"][6:].split("-") for it in requests if "range" in it.headers]
    return [int(last) + 1 - int(first) for first, last in spans]


def first_times(count, is_picked, fault):
    """Meddles with the first few requests of a kind."""
    seen = itertools.count()
    return lambda request, serve: (
        fault(request, serve) if is_picked(request) and next(seen) < count else serve(request)
    )


def noise(rows, columns=2):
    random = np.random.default_rng(0)
    return pa.table(
        {"id": np.arange(rows)} | {f"c{n}": random.random(rows) for n in range(columns)}
    )


def test_a_store_that_ignores_the_condition_is_only_read(s3):
    write(s3, {"id": [1]})
    with closing(mocks.S3()) as careless:
        careless.objects = dict(s3.objects)
        careless.meddle = lambda request, serve: (
            request.headers.pop("if-none-match", ""),
            serve(request),
        )[1]
        careless.options |= {"AWS_S3_ALLOW_UNSAFE_RENAME": "true", "conditional_put": "disabled"}
        before = {*careless.objects}
        with pytest.raises(ebro.UnsupportedFeatureError, match="ignores conditional puts"):
            write(careless, {"id": [2]})
        assert {*careless.objects} == before
        assert values(table_on(careless)) == [1]


def test_a_store_that_rejects_the_condition_is_refused(s3):
    s3.meddle = first_times(
        99, lambda it: "if-none-match" in it.headers, lambda *_: s3.error(501, "NotImplemented")
    )
    with pytest.raises(ebro.UnsupportedFeatureError, match="rejects conditional puts"):
        write(s3, {"id": [1]})
    assert not s3.objects


@pytest.mark.case(49)
@pytest.mark.parametrize(
    "fault",
    [
        lambda request, serve: serve(request) and None,
        lambda request, serve: serve(request) and mocks.S3.error(500, "InternalError"),
        lambda request, serve: serve(request) and mocks.S3.error(504, "GatewayTimeout"),
        lambda request, serve: serve(request) and serve(request),
        lambda *_: None,
        lambda *_: mocks.S3.error(409, "ConditionalRequestConflict"),
        lambda *_: mocks.S3.error(503, "SlowDown"),
    ],
    ids=["lost reply", "late 500", "timeout", "resent", "lost request", "409", "throttled"],
)
def test_a_commit_in_doubt_lands_once(s3, fault):
    write(s3, {"id": [1]})
    s3.meddle = first_times(2, lambda it: it.is_commit, fault)
    assert write(s3, {"id": [2]}).version == 1
    assert (values(table_on(s3)), table_on(s3).version) == ([1, 2], 1)


RIVALS = {
    "overwrite 8": lambda table: table.overwrite({"id": [8], "p": [1]}, replace_where="p = 1"),
    "overwrite 9": lambda table: table.overwrite({"id": [9], "p": [1]}, replace_where="p = 1"),
    "delete 1": lambda table: table.delete("id = 1"),
    "delete 2": lambda table: table.delete("id = 2"),
    "optimize": lambda table: table.optimize(),
}


@pytest.mark.case(48)
@pytest.mark.parametrize(
    ("winner", "loser", "expected"),
    [
        ("overwrite 8", "overwrite 9", [9]),
        ("delete 1", "delete 2", [0, 3, 4, 5]),
        ("delete 1", "optimize", [0, 2, 3, 4, 5]),
        ("optimize", "delete 1", [0, 2, 3, 4, 5]),
    ],
)
def test_of_two_writers_that_replace_one_file_the_second_builds_on_the_first(
    s3, winner, loser, expected
):
    def let_the_winner_in(request, serve):
        RIVALS[winner](first)
        return serve(request)

    masks = {"delta.enableDeletionVectors": True}
    write(s3, {"id": range(5), "p": [1] * 5}, partition_by="p", table_properties=masks)
    write(s3, {"id": [5], "p": [1]})
    first, second = table_on(s3), table_on(s3)
    s3.meddle = first_times(1, lambda it: it.is_commit, let_the_winner_in)
    assert RIVALS[loser](second).version == 3
    assert values(table_on(s3)) == expected

    live = {}
    for version in range(4):
        lines = s3.objects[f"t/_delta_log/{version:020}.json"].content.splitlines()
        lines = list(map(json.loads, lines))
        for file in (it["remove"] for it in lines if "remove" in it):
            assert live.pop(file["path"]) == file.get("deletionVector")
        for file in (it["add"] for it in lines if "add" in it):
            assert file["path"] not in live
            live[file["path"]] = file.get("deletionVector")


def test_a_commit_whose_fate_stays_hidden_says_so_and_keeps_its_files(s3):
    write(s3, {"id": [1]})
    s3.options["max_retries"] = 0
    s3.meddle = first_times(
        99, lambda it: it.key.endswith("1.json"), lambda it, serve: serve(it) and None
    )
    with pytest.raises(ebro.OutcomeUnknownError, match="version 1 may or may not"):
        write(s3, {"id": [2]})
    s3.meddle = lambda request, serve: serve(request)
    assert values(table_on(s3)) == [1, 2]


def test_retries_end_at_their_deadline(s3):
    write(s3, {"id": [1]})
    s3.options["retry_timeout"] = "300ms"
    table = table_on(s3)
    s3.meddle = lambda *_: s3.error(503, "SlowDown")
    with pytest.raises(ebro.StorageError, match="503 SlowDown"):
        table.count()


@pytest.mark.case(51)
@pytest.mark.parametrize("quirk", ["empty from a key", "ignores the key", "tiny pages"])
def test_listings_that_differ_still_open_a_checkpointed_table(s3, quirk):
    """The mock refuses suffix ranges too."""
    write(s3, noise(400_000))
    table = table_on(s3)
    for n in range(12):
        table.append({"id": [-n]})

    def meddle(request, serve):
        if (
            quirk != "tiny pages"
            and request.query.pop("start-after", None)
            and quirk == "empty from a key"
        ):
            request.query["prefix"] += "nothing/"
        return serve(request)

    s3.page_size, s3.meddle = 3, meddle
    assert table.append({"id": [-20]}).version == 13
    assert table_on(s3).read_arrow().num_rows == 400_013


def test_a_long_log_is_listed_from_its_checkpoint(s3):
    write(s3, {"id": [0]})
    table = table_on(s3)
    for n in range(32):
        table.append({"id": [n]})
    s3.page_size = 20
    lists = [it.query for it in requests_of(s3, lambda: table_on(s3)) if "list-type" in it.query]
    assert len(lists) == 2
    assert f"{29:020}.json" < lists[1]["start-after"].rpartition("/")[2] < f"{30:020}"


@pytest.mark.parametrize("kind", ["short range", "broken off"])
def test_short_reads_never_give_fewer_rows(s3, kind):
    rows = noise(400_000)
    write(s3, rows)

    def cut(request, serve):
        if kind == "short range" and "range" in request.headers:
            first = int(request.headers["range"][6:].split("-")[0])
            request.headers["range"] = f"bytes={first}-{first + 99}"
        status, headers, body = serve(request)
        if kind == "broken off":
            return status, headers | {"Content-Length": len(body)}, body[: len(body) // 2]
        return status, headers, body

    tries = {}
    s3.meddle = lambda it, serve: (
        cut(it, serve)
        if it.method == "GET" and it.key and next(tries.setdefault(it.key, itertools.count())) < 3
        else serve(it)
    )
    assert table_on(s3).read_arrow() == rows


def test_a_size_that_the_log_has_wrong_does_no_harm(s3):
    write(s3, {"id": [1, 2]})
    commit = s3.objects[f"t/_delta_log/{0:020}.json"]
    size = len(s3.objects[data_files(s3)[0]].content)
    for wrong in (size - 9, size + 9):
        original, commit.content = (
            commit.content,
            commit.content.replace(b'"size":%d' % size, b'"size":%d' % wrong),
        )
        assert commit.content != original
        assert values(table_on(s3)) == [1, 2]
        commit.content = original


def test_a_checksum_that_another_table_left_is_not_believed(s3):
    write(s3, {"old": [1]})
    _native.finish_background_work()
    stale = s3.objects[name := f"t/_delta_log/{0:020}.crc"]
    s3.objects.clear()
    write(s3, {"id": [1]})
    _native.finish_background_work()
    s3.objects[name] = mocks.Blob(stale.content, time.time())
    assert table_on(s3).schema.names == ["id"]


def test_reads_fetch_little_more_than_they_need_in_few_requests(s3):
    rows = noise(1_500_000, columns=4)
    write(s3, rows)
    table = table_on(s3)
    size = len(s3.objects[data_files(s3)[0]].content)

    def cost(expected, **options):
        made = requests_of(
            s3, lambda: table.read_arrow(**options).equals(expected) or pytest.fail("wrong rows")
        )
        sizes = range_sizes(made)
        return len(sizes), sum(sizes) / size

    count, share = cost(rows)
    assert (count <= 20, share < 1.05) == (True, True)
    assert cost(rows.select(["c1"]), columns=["c1"])[1] < 0.3
    assert cost(rows.slice(0, 5), limit=5)[1] < 0.15
    assert cost(rows.slice(0, 300_000), limit=300_000)[0] <= 12
    count, share = cost(rows.slice(777_777, 1), filters="id = 777777")
    assert (count <= 6, share < 0.1) == (True, True)
    # No statistic helps here, so one column is read whole, and one page of each other.
    assert cost(rows.slice(777_777, 1), filters=[("c0", "=", rows["c0"][777_777].as_py())])[1] < 0.4
    assert cost(rows, filters="c0 + 1 > 0")[0] <= 40


def test_bloom_filters_spare_fetching_a_column(s3, tmp_path):
    rows, file = noise(1_600_000, columns=1), tmp_path / "f"
    filters = {"c0": {"ndv": 200_000, "fpp": 0.001}}
    pq.write_table(rows, file, row_group_size=200_000, bloom_filter_options=filters)
    s3.objects["t/f.parquet"] = mocks.Blob(file.read_bytes(), time.time())
    ebro.convert(s3.uri, storage_options=s3.options)
    table = table_on(s3)
    wanted = [("c0", "=", rows["c0"][777_777].as_py())]
    assert values(table, filters=wanted) == [777_777]
    made = requests_of(s3, lambda: table.read_arrow(filters=wanted))
    assert sum(range_sizes(made)) < file.stat().st_size / 4


def test_an_append_on_an_open_handle_takes_two_round_trips(s3):
    write(s3, {"id": [1]})
    table = table_on(s3)
    table.append({"id": [2]})
    listed = threading.Event()

    def meddle(request, serve):
        # The upload ends only once the listing has come, so the two are not in sequence.
        if request.key.endswith(".parquet"):
            assert listed.wait(30)
        elif "list-type" in request.query:
            listed.set()
        return serve(request)

    s3.meddle = meddle
    made = requests_of(s3, lambda: table.append({"id": [3]}))
    assert listed.is_set()
    assert sorted(it.key.rpartition(".")[2] or "list" for it in made) == [
        "crc",
        "json",
        "list",
        "parquet",
    ]


def test_an_append_that_guessed_the_definition_wrong_starts_again(s3):
    write(s3, {"id": [1]})
    table, other = table_on(s3), table_on(s3)
    table.append({"id": [2]})
    other.alter.add_column("note", "string")
    table.append({"id": [3], "note": ["new"]})
    other.alter.add_constraint("small", "id < 9")
    with pytest.raises(ebro.ConstraintViolationError):
        table.append({"id": [9]})
    other.append({"id": [4]}, app_transaction=("job", 1))
    assert table.append({"id": [4]}, app_transaction=("job", 1)).skipped
    assert (values(table), len(data_files(s3))) == ([1, 2, 3, 4], 4)


@pytest.mark.parametrize("fault", ["a part is refused", "the data ends in an error"])
def test_an_upload_that_fails_is_aborted(s3, fault):
    def batches():
        yield from noise(9_000_000).to_batches(100_000)
        if fault == "the data ends in an error":
            raise KeyError("gone")

    if fault == "a part is refused":
        s3.meddle = first_times(
            1,
            lambda it: it.query.get("partNumber") == "2",
            lambda *_: s3.error(403, "AccessDenied"),
        )
    with pytest.raises(ebro.AccessDeniedError if fault == "a part is refused" else KeyError):
        write(s3, batches())
    assert any(it.method == "DELETE" and "uploadId" in it.query for it in s3.requests)
    assert (s3.uploads, s3.objects) == ({}, {})


def test_an_upload_whose_last_answer_is_lost_counts(s3):
    rows = noise(900_000)
    s3.meddle = first_times(
        1,
        lambda it: it.method == "POST" and "uploadId" in it.query,
        lambda it, serve: serve(it) and None,
    )
    write(s3, rows)
    assert table_on(s3).read_arrow() == rows


def test_a_bucket_in_another_region_is_found(s3):
    def meddle(request, serve):
        if "/eu-west-3/" in request.headers["authorization"]:
            return serve(request)
        return s3.error(400, "AuthorizationHeaderMalformed", **{"x-amz-bucket-region": "eu-west-3"})

    s3.meddle = meddle
    assert write(s3, {"id": [1]}).version == 0


def test_a_checksum_can_go_with_each_put(s3):
    s3.options["aws_checksum_algorithm"] = "sha256"
    write(s3, {"id": [1]})
    for put in (it for it in s3.requests if it.method == "PUT"):
        assert base64.b64decode(put.headers["content-md5"]) == hashlib.md5(put.body).digest()


def test_a_log_may_spell_its_own_store_otherwise_but_not_leave_it(s3):
    write(s3, {"id": [1]})
    (file,) = data_files(s3)

    def commit(version, kind, uri):
        action = {kind: {"path": uri, "size": 1, "dataChange": True, "partitionValues": {}}}
        s3.objects[f"t/_delta_log/{version:020}.json"] = mocks.Blob(json.dumps(action).encode(), 0)

    commit(1, "remove", f"s3a://tables/{file}")
    assert values(table_on(s3)) == []
    for uri in ("file:///etc/hostname", "gs://tables/x", "s3://127.0.0.1:1/x"):
        commit(2, "add", uri)
        with pytest.raises(ebro.UnsupportedFeatureError, match="table's own"):
            table_on(s3).read_arrow()


@pytest.mark.case(52)
def test_nothing_waits_for_a_store_with_the_gil(s3):
    """The mock needs the GIL to answer."""
    import polars as pl

    write(s3, noise(400_000))
    s3.options |= {"timeout": "2s", "max_retries": 0}
    table = table_on(s3)
    assert pl.DataFrame(table.scan_batches()).height == 400_000
    transaction = table.transaction()
    transaction.append({"id": [1]})
    assert transaction.count("id + 1 = 2") == 2
    del transaction
    assert len(data_files(s3)) == 1


def test_a_hierarchical_namespaces_directories_are_not_files():
    with closing(mocks.HierarchicalAzure()) as azure:
        azure.page_size = 4
        write(
            azure,
            {"id": [0], "p": ["a b"]},
            partition_by="p",
            table_properties={"delta.checkpointPolicy": "v2"},
        )
        table = table_on(azure)
        azure.make_directory(f"t/_delta_log/{77:020}.json")
        for n in range(1, 12):
            table.append({"id": [n], "p": ["c"]})
        assert table.delete("id = 0").version == 12
        assert "t/_delta_log/_sidecars" in azure.directories
        assert values(table_on(azure)) == list(range(1, 12))

        # Files that are taken back leave their directory, which is no object to delete.
        with table.transaction() as transaction:
            transaction.append({"id": [99], "p": ["new"]})
            transaction.rollback()
        assert [key for key in azure.objects if "p=new" in key] == ["t/p=new"]
        with pytest.raises(ebro.TableNotFoundError):
            DeltaTable(f"{azure.uri}/p=new", storage_options=azure.options)

        report = table.vacuum(0, force=True, assume_no_writers=True)
        assert (report.files_deleted, report.directories_removed) == (1, 1)
        assert [key for key in azure.objects if "p=a" in key] == []
