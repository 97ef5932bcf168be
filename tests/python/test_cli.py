import csv
import io
import json
import os
import pty
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
import generate
from support import EBRO, as_path, files_under, table_with, values


def run(*args, status=0, **options):
    done = subprocess.run([EBRO, *map(str, args)], capture_output=True, timeout=60, **options)
    assert done.returncode == status, done.stderr
    if status == 0:
        assert done.stderr == b""
        return done.stdout
    assert done.stdout == b""
    return done.stderr.decode()


@pytest.fixture
def orders(path, tmp_path):
    (tmp_path / "a.csv").write_text(
        'id,item,day\n1,tea,2026-01-01\n2,"a,""b""",2026-01-02\n3,,2026-01-02\n'
    )
    (tmp_path / "b.csv").write_text("id,item,day\n4,007,2026-01-03\n")
    assert (
        run("write", path, tmp_path / "a.csv", "--partition-by", "day")
        == b"Wrote 3 rows in 2 files. The table is at version 0.\n"
    )
    run("write", path, tmp_path / "b.csv", "--commit-metadata", "run=7")
    return path


def test_read(orders):
    assert (
        run("read", orders, "--columns", "id,item") == b'id,item\n1,tea\n2,"a,""b"""\n3,\n4,007\n'
    )
    found = run(
        "read",
        orders,
        "--where",
        "day = :d",
        "--param",
        "d=2026-01-02",
        "--limit",
        1,
        "--format",
        "json",
    )
    assert json.loads(found) == {"id": 2, "item": 'a,"b"', "day": "2026-01-02"}


def test_count_schema_history_and_files(orders):
    assert [
        run("count", orders, *more) for more in ([], ["--version", 0], ["--where", "id > 3"])
    ] == [b"4\n", b"3\n", b"1\n"]
    assert run("schema", orders).splitlines()[1:] == [
        b"id,bigint,true,false",
        b"item,string,true,false",
        b"day,date,true,true",
    ]
    latest = json.loads(run("history", orders, "--limit", 1, "--format", "json"))
    assert (latest["version"], latest["operation"], json.loads(latest["details"])["run"]) == (
        1,
        "WRITE",
        "7",
    )
    assert run("count", orders, "--timestamp", latest["timestamp"]) == b"4\n"
    assert run("files", orders).decode().splitlines() == ebro.DeltaTable(orders).files()


def test_a_terminal_gets_a_table_with_control_codes_escaped(path):
    ebro.write(path, {"id": [1, 20], "text": ["\x1b[2J", None]})
    screen, terminal = pty.openpty()
    subprocess.run([EBRO, "read", path], stdout=terminal, check=True)
    assert os.read(screen, 1000).decode().splitlines() == [
        "id  text",
        "--  -------",
        r" 1  \x1b[2J",
        "20  NULL",
    ]


def test_binary_formats_keep_every_type(path, tmp_path):
    rows = generate.table(0, 500)
    pq.write_table(rows, tmp_path / "in.parquet")
    run("write", path, tmp_path / "in.parquet")
    generate.assert_same(pq.read_table(io.BytesIO(run("read", path, "--format", "parquet"))), rows)
    generate.assert_same(
        pa.ipc.open_stream(run("read", path, "--format", "arrow")).read_all(), rows
    )
    run("read", path, "-o", tmp_path / "out.arrow")
    generate.assert_same(pa.ipc.open_file(tmp_path / "out.arrow").read_all(), rows)
    lines = run("read", path, "--format", "json").splitlines()
    assert [json.loads(line, parse_constant=pytest.fail)["id"] for line in lines] == list(
        range(500)
    )


def test_failures_go_to_standard_error_and_change_nothing(orders, tmp_path):
    before = files_under(orders)
    (tmp_path / "bad.csv").write_text("id,item,day\nx,tea,2026-01-01\n")
    assert "bad.csv" in run("write", orders, tmp_path / "b.csv", tmp_path / "bad.csv", status=1)
    assert "exists" in run("write", orders, tmp_path / "b.csv", "--mode", "error", status=1)
    assert "not a Delta table" in run("read", tmp_path / "nothing", status=1)
    assert "empty" in run("count", orders, "--where", "", status=2)
    assert "--format" in run("read", orders, "--format", "xml", status=2)
    assert files_under(orders) == before


def verbs_in(*command):
    return re.findall(r"^  ([a-z][a-z-]+)  ", run(*command, "--help").decode(), re.MULTILINE)


def test_each_help_has_an_example():
    verbs = verbs_in()
    assert {"write", "drop-table", "completion"} <= {*verbs}
    for verb in verbs:
        assert f"Example: ebro {verb} ".encode() in run(verb, "--help")
    for verb in {*verbs_in("alter")} - {"table"}:
        assert f"Example: ebro alter orders {verb}".encode() in run("alter", "t", verb, "--help")
    assert b"Exit status" in run("--help")
    assert run("--version") == f"ebro {ebro.__version__}\n".encode()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("co", "compact-log completion convert count"),
        ("read t --w", "--where"),
        ("read t --format e", "excel-csv"),
        ("merge t a.csv --k", "--keys"),
        ("alter t set-d", "set-default set-domain"),
        ("completion f", "fish"),
        ("write t a", ""),
    ],
)
def test_completion(typed, offered):
    script = run("completion", "bash").decode()
    script += f"COMP_WORDS=(ebro {typed}); COMP_CWORD={len(typed.split())}; _ebro"
    words = subprocess.check_output(["bash", "-c", script + '; echo "${COMPREPLY[@]}"'], text=True)
    assert sorted(words.split()) == offered.split()


@pytest.mark.parametrize("inherits", [True, False])
def test_a_closed_pipe_ends_it_quietly(path, inherits):
    ebro.write(path, {"id": range(200_000)})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([EBRO, "read", path], restore_signals=not inherits, **pipes) as reader:
        assert reader.stdout.readline() == b"id\n"
        reader.stdout.close()
        assert (reader.stderr.read(), reader.wait()) == (b"", 141)


def test_csv_is_exact_and_excels_runs_no_formula(path):
    texts = ["=1+1", " +a", "-b", "@c", "\t=d", "\uff1de", "a;=b", "plain", "", None]
    ebro.write(path, {"=n": [-1] * len(texts), "text": texts})

    def cells(form, encoding):
        text = run("read", path, "--format", form).decode(encoding)
        return list(csv.reader(io.StringIO(text, newline="")))

    assert cells("csv", "utf-8") == [["=n", "text"], *(["-1", it or ""] for it in texts)]
    guarded = [*(f"'{it}" for it in texts[:6]), "a;=b", "plain", "", ""]
    assert cells("excel-csv", "utf-8-sig") == [["'=n", "text"], *(["-1", it] for it in guarded)]


def test_a_failure_leaves_the_earlier_output(path, tmp_path):
    ebro.write(path, {"id": [0]})
    (out := tmp_path / "out").mkdir()
    (out / "kept.csv").write_text("earlier")
    (out / "link.csv").symlink_to("kept.csv")
    for name in ("kept.csv", "link.csv", "new.csv"):
        run("read", path, "--where", "1 / id > 0", "-o", out / name, status=1)
    assert [it.read_text() for it in files_under(out)] == ["earlier"] * 2
    run("read", path, "-o", out / "link.csv")
    assert [it.read_text() for it in files_under(out)] == ["id\n0\n"] * 2
    assert "No space" in run("read", path, "-o", "/dev/full", status=1)


def test_write_from_standard_input_with_a_dry_run_first(orders):
    options = [
        "-",
        "--mode",
        "overwrite",
        "--replace-where",
        "id > 3",
        "--schema-mode",
        "merge",
        "--date-order",
        "dmy",
    ]
    text = b"id;item;day;price\n9;x;03/04/2026;1,5\n"
    assert run("write", orders, *options, "--dry-run", input=text).decode().splitlines() == [
        "Schema: add price double",
        "Would write 1 row, in place of 1 row. Nothing was changed.",
    ]
    run("write", orders, *options, input=text)
    assert run("read", orders, "--where", "id > 3").splitlines()[1:] == [b"9,x,2026-04-03,1.5"]


def test_alter(orders):
    run("alter", orders, "set-properties", "delta.columnMapping.mode=name", "team=sales")
    run("alter", orders, "rename-column", "item", "name")
    run("alter", orders, "add-column", "tags", "array<string>", "--if-version", 3)
    assert "id = 1" in run("alter", orders, "add-constraint", "big", "id > 1", status=1)
    run("alter", orders, "rename-column", "name", status=2)
    assert ebro.DeltaTable(orders).schema.names == ["id", "name", "day", "tags"]


def test_a_terminal_shows_progress(path, tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    screen, terminal = pty.openpty()
    subprocess.run(
        [EBRO, "write", path, tmp_path / "a.csv"],
        stderr=terminal,
        stdout=subprocess.PIPE,
        check=True,
    )
    assert "Read 1 rows" in os.read(screen, 1000).decode()


def test_delete_and_update(orders):
    before = files_under(orders)
    assert "--all" in run("delete", orders, status=1)
    run("delete", orders, "--all", "--where", "id = 1", status=2)
    run("delete", orders, "--where", "", status=2)
    assert (
        run("delete", orders, "--all", "--dry-run")
        == b"Would delete 4 rows. Nothing was changed.\n"
    )
    assert (
        run("update", orders, "--set", "id=0", "--dry-run")
        == b"Would update 4 rows. Nothing was changed.\n"
    )
    assert files_under(orders) == before
    assert (
        run("delete", orders, "--where", "id = :id", "--param", "id=2")
        == b"Deleted 1 row. The table is at version 2.\n"
    )
    sets = ["--set", "item = concat(:name, ',=', id), id = :id", "--set", "day=:day"]
    params = ["--param", "name=it's", "--param", "id=9", "--param", "day=2026-02-01"]
    run("update", orders, *sets, *params, "--where", "id = 3")
    assert run("read", orders, "--where", "id = 9") == b'id,item,day\n9,"it\'s,=3",2026-02-01\n'
    assert json.loads(run("delete", orders, "--all", "--format", "json"))["rows_deleted"] == 3


def test_merge_by_keys(orders, tmp_path):
    (tmp_path / "new.csv").write_text("Orders\n\nID;Item\n1;tea\n4;008\n5;mate\n")
    merge = ("merge", orders, tmp_path / "new.csv", "--keys", "id", "--delete-missing")
    assert (
        run(*merge, "--dry-run")
        == b"Would insert 1 row, update 1 and delete 2. Nothing was changed.\n"
    )
    assert run(*merge) == b"Inserted 1 row, updated 1 and deleted 2. The table is at version 2.\n"
    assert run(*merge) == b"Inserted 0 rows, updated 0 and deleted 0. The table is at version 2.\n"
    assert values(orders, "item") == ["008", "mate", "tea"]
    (tmp_path / "new.csv").write_text("id,item\n")
    assert "allow_empty" in run(*merge, status=1)
    by_source = ("--on", "t.id = s.id", "--when", "not matched by source then delete")
    assert "allow_empty" in run(*merge[:3], *by_source, status=1)
    run(*merge, "--allow-empty")
    assert values(orders) == []


def test_merge_by_clauses(orders, tmp_path):
    (tmp_path / "events.csv").write_text("id,item,day,end\n1,x,,true\n2,y,,false\n8,z,,false\n")
    merge = ("merge", orders, tmp_path / "events.csv", "--on", "t.id = s.id")
    clauses = [
        "WHEN MATCHED AND CASE WHEN s.end THEN true END THEN DELETE",
        "matched then update set item = concat(t.item, ', ', s.item), t.day = NULL",
        "NOT MATCHED BY TARGET AND id < 0 THEN INSERT *",
        "NOT MATCHED THEN INSERT (id, `item`) VALUES (id, left('then', 3))",
        "NOT MATCHED BY SOURCE AND id = 3 THEN DELETE",
    ]
    run(*merge, *(word for clause in clauses for word in ("--when", clause)))
    assert values(orders, "item") == ["007", 'a,"b", y', "the"]
    for clause, message in [
        ("MATCHED DELETE", "expected THEN"),
        ("MATCHED THEN INSERT *", "cannot insert"),
        ("NOT MATCHED THEN INSERT (id, item) VALUES (1)", "one value for each column"),
        ("NOT MATCHED BY SOURCE THEN UPDATE SET *", "must name its columns"),
    ]:
        assert message in run(*merge, "--when", clause, status=1)
    for usage in (merge, merge[:3], (*merge, "--when", clauses[0], "--keys", "id")):
        run(*usage, status=2)


def test_changes_and_row_ids(path):
    table = table_with(path, {"id": [1, 2]}, enableChangeDataFeed=True, enableRowTracking=True)
    table.delete("id = 1")
    columns = ("--columns", "id,_change_type")
    assert run("changes", path, "--from-version", 1, *columns) == b"id,_change_type\n1,delete\n"
    assert (
        run("changes", path, "--to-version", 0, "--where", "id = 2", *columns)
        == b"id,_change_type\n2,insert\n"
    )
    assert run("changes", path, "--from-timestamp", "2999-01-01", *columns) == b"id,_change_type\n"
    assert run("read", path, "--row-ids") == b"id,_row_id,_row_commit_version\n2,1,0\n"


def test_upkeep(path, tmp_path):
    table = table_with(path, {"id": [3, 1, 2]}, enableDeletionVectors=True)
    table.append({"id": [4]})
    table.delete("id = 1")

    def report(verb, *args):
        before = files_under(path)
        assert json.loads(run(verb, path, *args, "--dry-run", "--json"))["dry_run"]
        assert files_under(path) == before
        return json.loads(run(verb, path, *args, "--json"))

    assert report("purge", "--where", "id < 4")["rows_purged"] == 1
    assert report("optimize", "--sort-by", "id", "--target-size", "1MB")["files_removed"] == 2
    assert report("restore", "--version", 1)["rows_inserted"] == 4
    assert report("revert", 5)["rows_deleted"] == 4
    assert report("clone", tmp_path / "clone", "--version", 0)["rows"] == 3
    assert report("compact-log", "--from-version", 1)["last_version"] == 6
    assert report("vacuum", "--retain-hours", 0, "--force")["files_deleted"] == 4
    assert report("drop-feature", "deletionVectors")["protocol"]["min_reader_version"] == 1
    assert run("checkpoint", path) == f"Version {table.version} has a checkpoint.\n".encode()
    assert report("clean-log", "--retain-hours", 0, "--force")["earliest_version"] == table.version
    assert run("optimize", path) == b"There is nothing to rewrite.\n"
    assert run("read", path) == b"id\n2\n3\n4\n"


def test_upkeep_refusals(orders):
    before = files_under(orders)
    assert "force" in run("vacuum", orders, "--retain-hours", 1, status=1)
    assert "zone" in run("restore", orders, "--timestamp", "2026-01-01 10:00", status=1)
    assert "JSON" in run("restore", orders, "--version", 0, "--format", "csv", status=1)
    for usage in (["restore"], ["revert"], ["vacuum", "--force", "--retain-hours", "nan"]):
        run(usage[0], orders, *usage[1:], status=2)
    assert files_under(orders) == before


def test_clustering_and_convert(path, tmp_path):
    (tmp_path / "files/n=1").mkdir(parents=True)
    pq.write_table(pa.table({"a": [2, 1], "b": [1, 2]}), source := tmp_path / "files/n=1/a.parquet")
    run("write", path, source, "--cluster-by", "a,b")
    for words, columns in ((["b,a"], ["b", "a"]), (["a", "b"], ["a", "b"]), ([], [])):
        run("alter", path, "cluster-by", *words)
        assert ebro.DeltaTable(path).metadata.clustering_columns == columns
    assert b"2 rows in 1 file" in run("convert", tmp_path / "files", "--column-type", "n=string")
    assert values(tmp_path / "files", "n") == ["1", "1"]


def test_insight(orders):
    ebro.DeltaTable(orders).update({"item": "'mate'"}, "id = 1")
    ebro.DeltaTable(orders).alter.set_properties({"note": "a\nb\x1b[2J"})
    assert run("diff", orders, 0, "--keys", "id").splitlines() == [
        rb"Property: note from unset to a\nb\x1b[2J",
        b"From version 0 to 3: 1 row inserted, 1 updated and 0 deleted. Read 3 files.",
    ]
    assert run("diff", orders, 0, 1, "--rows").splitlines()[1:] == [b"4,007,2026-01-03,insert"]
    assert b"Files       skips 2 of 3" in run("explain", orders, "--where", "id = 4")
    assert json.loads(run("doctor", orders, "--json"))["rows"] == 4
    assert run("verify", orders, "--deep") == b"Checked the log and 3 files: no problems.\n"
    as_path(ebro.DeltaTable(orders).files("id = 4")[0]).unlink()
    damaged = subprocess.run([EBRO, "verify", orders], capture_output=True, check=False)
    assert damaged.returncode == 1
    assert b"would drop 1 file, and lose 1 row" in damaged.stdout
    assert b"Dropped 1 file with 1 row" in run("verify", orders, "--repair")


def test_create_and_load_days_that_lack_a_typed_column(path, tmp_path):
    run("create", path, "id bigint, `the day` date, qty int", "--partition-by", "the day")
    assert "exists" in run("create", path, "id bigint", status=1)
    assert "expected a type" in run("create", tmp_path / "other", "id number", status=1)
    (tmp_path / "a.csv").write_text("id,the day\n1,2026-01-01\n")
    run("write", path, tmp_path / "a.csv", "--column-type", "qty=int")
    assert run("read", path) == b"id,the day,qty\n1,2026-01-01,\n"
    (tmp_path / "a.csv").write_text("id,qty\n2,3.50\n")
    assert "widen the column" in run("write", path, tmp_path / "a.csv", status=1)
