"""Catalog-managed tables, on the open-source Unity Catalog server."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pytest

import ebro
from ebro import Catalog, DeltaTable, UnsupportedFeatureError
from support import EBRO, ROOT, in_threads, log_file, tuples, values
from tests.cloud import servers
from tests.unity.server import API, JARS, ask, running


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with running(tmp_path_factory.mktemp("unity")) as port:
        Catalog(f"http://127.0.0.1:{port}").create_namespace("default")
        yield port


@pytest.fixture
def catalog(port):
    return Catalog(f"http://127.0.0.1:{port}")


@pytest.fixture
def name():
    return "t" + uuid.uuid4().hex


class Relay(ThreadingHTTPServer):
    """Stands before the real server. `meddle` gets each request and may change its answer."""

    def __init__(self, port):
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                relay.tokens.add(self.headers.get("authorization"))
                answer = relay.meddle(
                    self.path, body, lambda: ask(port, self.command, self.path, body)
                )
                with suppress(ConnectionError):
                    self.send_response(answer[0])
                    self.end_headers()
                    self.wfile.write(answer[1])

            do_POST = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.meddle, self.tokens = lambda path, body, forward: forward(), set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


@pytest.fixture
def relay(port):
    with Relay(port) as relay:
        yield relay
        relay.shutdown()


def conforms(answer, model):
    command = ["java", "-cp", JARS, Path(__file__).with_name("Conforms.java"), f"Delta{model}"]
    return subprocess.run(command, input=json.dumps(answer), text=True).returncode == 0


def loaded(port, name):
    return json.loads(
        ask(port, "GET", f"{API}/delta/v1/catalogs/unity/schemas/default/tables/{name}")[1]
    )


def test_namespaces_and_tables_come_and_go(catalog, port):
    catalog.create_namespace("sales")
    catalog.create_namespace("unity.sales")
    rows = pa.table(
        {
            "id": [1],
            "tags": [["a"]],
            "sizes": pa.array([{"a": 1}], pa.map_(pa.string(), pa.int64())),
        }
    )
    catalog.save_as_table("sales.orders", rows, cluster_by="id", description="All orders")
    table = catalog.table("unity.sales.orders")
    assert tuples(table) == tuples(rows)
    assert (catalog.list_namespaces(), catalog.list_tables("sales")) == (
        ["default", "sales"],
        ["orders"],
    )
    words = [EBRO, "count", "sales.orders", "--catalog", f"http://127.0.0.1:{port}"]
    assert subprocess.check_output(words, text=True) == "1\n"
    with pytest.raises(UnsupportedFeatureError, match="through its catalog"):
        DeltaTable(table.location)
    with pytest.raises(ebro.DeltaError, match="tables"):
        catalog.drop_namespace("sales")
    catalog.drop_table("sales.orders")
    with pytest.raises(ebro.TableNotFoundError):
        catalog.table("sales.orders")
    catalog.save_as_table("sales.orders", rows)
    with pytest.raises(ebro.TableReplacedError):
        table.append(rows)
    catalog.drop_table("sales.orders")
    catalog.drop_namespace("sales")
    assert catalog.list_namespaces() == ["default"]


def test_rows_and_the_definition_change_in_step_with_the_catalog(catalog, port, name):
    properties = {"delta.enableChangeDataFeed": True, "delta.enableRowTracking": True, "owner": "a"}
    catalog.save_as_table(name, {"id": [1, 2, 3], "n": [0, 0, 0]}, table_properties=properties)
    table = catalog.table(name)
    table.delete("id = 1")
    table.update({"n": 5}, "id = 2")
    table.merge_keyed({"id": [3, 4], "n": [6, 7]}, "id")
    table.append({"id": [5], "note": ["a"]}, schema_mode="merge")
    assert tuples(table) == [(2, 5, None), (3, 6, None), (4, 7, None), (5, None, "a")]
    assert (len(table.load_cdf(1, 3)), table.count(version=0), table.verify(deep=True).ok) == (
        6,
        3,
        True,
    )
    identity = table.metadata.id
    catalog.write_to(name).replace({"other": ["a"], "day": [1]}, partition_by="day")
    known = loaded(port, name)
    assert (known["latest-table-version"], table.metadata.id) == (table.version, identity)
    assert [it["name"] for it in known["metadata"]["columns"]["fields"]] == ["other", "day"]
    assert "owner" not in known["metadata"]["properties"]


def test_racing_writers_all_land(catalog, name):
    catalog.save_as_table(name, {"id": [0], "n": [0]})

    def add(_):
        for _ in range(6):
            catalog.table(name).update({"n": "n + 1"})

    in_threads(4, add)
    assert values(table := catalog.table(name), "n") == [24]
    assert list(Path(table.location).glob("_delta_log/*20.checkpoint.*"))


def append_each(url, name, ids):
    table = Catalog(url).table(name)
    for it in ids:
        table.append({"id": [it]})


def test_a_writer_is_killed_between_ratification_and_publishing(catalog, port, relay, name):
    catalog.save_as_table(name, {"id": [0]})
    table, context, ratified = catalog.table(name), multiprocessing.get_context("spawn"), []

    def kill_at_the_fifth(path, body, forward):
        answer = forward()
        if b"add-commit" in body and answer[0] == 200:
            ratified.append(answer)
            if len(ratified) % 5 == 0:
                os.kill(victim.pid, signal.SIGKILL)
        return answer

    relay.meddle = kill_at_the_fifth
    victim = context.Process(target=append_each, args=(relay.url, name, range(100, 200)))
    rival = context.Process(
        target=append_each, args=(f"http://127.0.0.1:{port}", name, range(1, 30))
    )
    for step in ("start", "join"):
        for process in (victim, rival):
            getattr(process, step)()
    assert (victim.exitcode, rival.exitcode) == (-signal.SIGKILL, 0)
    assert values(table) == [*range(30), *range(100, 105)]

    # Alone, it is sure to leave a commit that nobody has published.
    (victim := context.Process(target=append_each, args=(relay.url, name, range(200, 300)))).start()
    victim.join()
    last = log_file(table.location, 39)
    assert (table.version, last.exists()) == (39, False)
    last.write_text("not what the catalog has")
    log_file(table.location, 40).write_text("not ratified")
    assert values(catalog.table(name))[-5:] == [*range(200, 205)]
    with pytest.raises(ebro.CorruptTableError):
        table.checkpoint()
    for version in (39, 40):
        log_file(table.location, version).unlink()
    assert (table.checkpoint(), last.exists(), table.count()) == (39, True, 40)


@pytest.mark.parametrize("arrives", [False, True])
def test_a_lost_answer_or_request_is_settled(relay, name, arrives):
    failed = set()

    def fail_once(path, body, forward):
        kind = next((it for it in (b"add-commit", b"table-type") if it in body), None)
        if kind is None or kind in failed:
            return forward()
        failed.add(kind)
        if arrives:
            forward()
        return 503, b""

    relay.meddle, catalog = fail_once, Catalog(relay.url)
    assert [catalog.save_as_table(name, {"id": [it]}, "append").version for it in (1, 2)] == [0, 1]
    assert (values(catalog.table(name)), len(failed)) == ([1, 2], 2)


def permitting(operations):
    def meddle(path, body, forward):
        status, answer = forward()
        if b"latest-table-version" not in answer:
            return status, answer
        return status, json.dumps(
            json.loads(answer) | {"allowed-maintenance-operations": operations}
        ).encode()

    return meddle


def test_upkeep_needs_the_catalogs_leave(relay, name):
    relay.meddle, catalog = permitting([]), Catalog(relay.url)
    catalog.save_as_table(
        name, {"id": [0]}, table_properties={"delta.autoOptimize.autoCompact": True}
    )
    table = catalog.table(name)
    for it in range(1, 60):
        table.append({"id": [it]})
    assert (table.version, len(table.files())) == (59, 60)
    for call in (table.optimize, table.purge, table.vacuum, table.clean_log):
        with pytest.raises(UnsupportedFeatureError, match="does not permit"):
            call()
    relay.meddle = permitting(["DATA_REORGANIZATION", "DATA_CLEANUP"])
    table.optimize()
    assert (len(table.vacuum(0, force=True).files), table.count()) == (60, 60)
    answer = loaded(relay.server_port, name)
    assert conforms(answer, "LoadTableResponse")
    assert not conforms(answer | {"allowed-maintenance-operations": ["ANY"]}, "LoadTableResponse")


def test_vended_credentials_refresh_and_the_token_goes_only_to_the_catalog(catalog, relay, name):
    """The real server needs a cloud's token service for this, so the relay edits its answers."""
    catalog.save_as_table(name, {"id": [0]})
    vended, described = [], []
    with servers.running("s3") as minio:
        location = f"{minio.root}/external"
        ebro.write(location, {"id": [1]}, storage_options=minio.options)

        def answer(path, body, forward):
            real = json.loads(forward()[1])
            if "/credentials" in path:
                vended.append(real)
                real["storage-credentials"][0] |= {
                    "prefix": location,
                    "config": {
                        "s3.access-key-id": "tester",
                        "s3.secret-access-key": servers.SECRET,
                    },
                    "expiration-time-ms": int(time.time() * 1000) + 1000,
                }
            else:
                described.append(real)
                real["metadata"] |= {
                    "location": location,
                    "table-type": "EXTERNAL",
                    "properties": {},
                }
            return 200, json.dumps(real).encode()

        relay.meddle = answer
        with Relay(minio.port) as store:
            store.meddle = lambda *_: (403, b"")
            options = {"endpoint": store.url, "allow_http": True, "region": "us-east-1"}
            with pytest.raises(ebro.AccessDeniedError):
                Catalog(relay.url, options, "T0KEN").table(name)
            assert {"T0KEN" in it for it in store.tokens} == {False}
            store.shutdown()
        options["endpoint"] = minio.options["AWS_ENDPOINT_URL"]
        table = Catalog(relay.url, options, "T0KEN").table(name)
        before = len(vended)
        time.sleep(1.1)
        table.append({"id": [2]})
        assert (values(table), relay.tokens) == ([1, 2], {"Bearer T0KEN"})
        assert len(vended) > before
        ebro._native.finish_background_work()
    assert conforms(vended[-1], "CredentialsResponse")
    assert conforms(described[-1], "LoadTableResponse")
    vended[-1]["storage-credentials"][0]["config"]["s3.key"] = "a"
    assert not conforms(vended[-1], "CredentialsResponse")


def test_no_proxy_sees_a_token_in_the_clear(port, relay, monkeypatch):
    monkeypatch.setenv("http_proxy", relay.url)
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    assert "default" in Catalog(f"http://127.0.0.1:{port}", token="T0KEN").list_namespaces()
    assert not relay.tokens


def test_errors_name_their_cause_and_no_token(relay):
    relay.meddle = lambda *_: (401, b'{"message": "T0KEN has expired"}')
    with pytest.raises(ebro.AccessDeniedError, match=r"\*\*\* has expired"):
        Catalog(relay.url, token="T0KEN").table("t")
    with pytest.raises(ebro.UnreachableError):
        Catalog(f"http://127.0.0.1:{servers.free_port()}").list_tables()
    with pytest.raises(ebro.InvalidArgumentError, match="not encrypted"):
        Catalog("http://catalog.invalid", token="T0KEN")


def test_the_example(port):
    words = [sys.executable, ROOT / "examples/catalog.py", f"http://127.0.0.1:{port}"]
    assert "rooibos" in subprocess.check_output(words, text=True)
