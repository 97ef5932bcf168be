"""Files as people save them."""

import bz2
import datetime as dt
import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import DeltaTable
from support import refused, values

CLEAN = "id,name,price,day,paid\n1,Zoë,1234.5,2026-03-04,true\n2,,0.25,2026-12-25,false\n"
ROWS = [
    {"id": 1, "name": "Zoë", "price": 1234.5, "day": dt.date(2026, 3, 4), "paid": True},
    {"id": 2, "name": None, "price": 0.25, "day": dt.date(2026, 12, 25), "paid": False},
]
LINES = [json.dumps(row, default=str) for row in ROWS]


def dates(first, second):
    return CLEAN.replace("2026-03-04", first).replace("2026-12-25", second)


def arrow_bytes(new):
    sink, rows = pa.BufferOutputStream(), pa.Table.from_pylist(ROWS)
    with new(sink, rows.schema) as writer:
        writer.write(rows)
    return sink.getvalue().to_pybytes()


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";")
    .replace(".", ",")
    .replace("1234", "1.234"),
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR, and no last line end": CLEAN.replace("\n", "\r")[:-1],
    "spaces": CLEAN.replace(",", ", "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Orders, March\n\n" + CLEAN,
    "padded title": "Orders,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\n2", "\nid,name,price,day,paid\n2"),
    "upper-case truths": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "day first": dates("04/03/2026", "25/12/2026"),
    "month first": dates("3/4/2026", "12/25/2026"),
    "dotted": dates("04.03.2026", "25.12.2026"),
    "month names": dates("4-Mar-2026", '"December 25, 2026"'),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2 JSON": bz2.compress("\n".join(LINES).encode()),
    "JSON lines": "\ufeff" + "\r\n\r\n".join(LINES),
    "JSON array": json.dumps(ROWS, default=str, indent=2),
    "JSON objects": "\n".join(json.dumps(row, default=str, indent=2) for row in ROWS),
    "zstd Parquet": pa.compress(arrow_bytes(pq.ParquetWriter), "zstd", asbytes=True),
    "Arrow file": arrow_bytes(pa.ipc.new_file),
    "Arrow stream": arrow_bytes(pa.ipc.new_stream),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="input"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def loaded(path, file, **options):
    ebro.write(path, file, **options)
    return DeltaTable(path).read_arrow().to_pylist()


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_form_gives_the_clean_table(path, save, variant):
    assert loaded(path, save(VARIANTS[variant])) == ROWS
    assert loaded(path, save(VARIANTS[variant])) == ROWS * 2


def test_the_tables_schema_drives_the_parsing(path, save):
    kinds = {
        "order_id": "string",
        "n": "tinyint",
        "d": "decimal(5,2)",
        "t": "timestamp",
        "ok": "boolean",
        "l": "array<int>",
        "v": "variant",
    }
    table = DeltaTable.create(path, pa.schema(ebro.column(*item) for item in kinds.items()))
    table.append(
        save(
            ' Order ID ,N,d,t,ok,l,v\n007,007,1.5,3/14/2026 1:05 PM,yes,"[1,null]",[1]\n'
            '"",NA,,2026-01-01T00:00+01:00,0,,\nNULL,1.0,,,,,\n'
        )
    )
    assert table.read_arrow(list(kinds)[:6]).to_pydict() == {
        "order_id": ["007", "", "NULL"],
        "n": [7, None, 1],
        "d": [Decimal("1.50"), None, None],
        "t": [
            dt.datetime(2026, 3, 14, 13, 5, tzinfo=dt.UTC),
            dt.datetime(2025, 12, 31, 23, tzinfo=dt.UTC),
            None,
        ],
        "ok": [True, False, None],
        "l": [[1, None], None, None],
    }
    assert ebro.variant_to_json(table.read_arrow()["v"]).to_pylist() == ["[1]", None, None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "12"], ["007", "12"]),
        (["+4912345", "1"], ["+4912345", "1"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["9007199254740993", "0.5"], [Decimal(9007199254740993), Decimal("0.5")]),
        (["99999999999999.99", "1"], [Decimal("99999999999999.99"), 1]),
        (["0.30000000000000004", "1e-3"], [0.1 + 0.2, 0.001]),
        (["1", "NA"], [1, None]),
        (["NA", "ZA"], ["NA", "ZA"]),
        (["1.2.3", "10.1.12"], ["1.2.3", "10.1.12"]),
        (["", ""], [None, None]),
    ],
)
def test_inference_never_damages_a_value(path, save, cells, expected):
    assert [
        row["v"] for row in loaded(path, save("k,v\n" + "".join(f"k,{cell}\n" for cell in cells)))
    ] == expected


@pytest.mark.parametrize(("last", "expected"), [("1.5", 1.5), ("007", "007"), ("soon", "soon")])
def test_a_type_that_changes_after_a_million_rows(path, save, last, expected):
    ebro.write(path, save("id,v\n" + "1,1\n" * 1_100_000 + f"2,{last}\n"))
    assert (DeltaTable(path).version, values(path, "v", "id = 2")) == (0, [expected])
    assert len(list(path.glob("*.parquet"))) == len(DeltaTable(path).files())


@pytest.mark.parametrize("as_array", [False, True])
def test_json_is_inferred_from_all_of_its_rows(path, save, as_array):
    lines = ['{"id":1,"s":{"a":[1]},"mixed":1,"t":"]}\\""}'] * 100_000
    lines.append('{"late":true,"mixed":{"x": 1},"s":{"a":[0.5],"b":"7"},"id":2}')
    ebro.write(path, save(f"[{','.join(lines)}]" if as_array else "\n".join(lines)))
    assert DeltaTable(path).count() == 100_001
    assert DeltaTable(path).read_arrow(filters="id = 2").to_pylist() == [
        {"id": 2, "s": {"a": [0.5], "b": "7"}, "mixed": '{"x":1}', "t": None, "late": True}
    ]


def test_a_late_row_settles_the_order_of_dates(path, save):
    ebro.write(path, save("day\n" + "03/04/2026\n" * 300_000 + "04/30/2026\n"))
    assert set(values(path, "day")) == {dt.date(2026, 3, 4), dt.date(2026, 4, 30)}


@pytest.mark.parametrize(
    ("content", "message", "option", "expected"),
    [
        (
            "k,v\nk,03/04/2026\n",
            "column 'v'.*'03/04/2026'.*date_order",
            {"date_order": "mdy"},
            dt.date(2026, 3, 4),
        ),
        ("k;v\nk;1,234\n", "column 'v'.*'1,234'.*decimal", {"decimal": ","}, 1.234),
        (
            "k;v\nk;1.234\n",
            "column 'v'.*'1.234'.*decimal",
            {"column_types": {"V": "string"}},
            "1.234",
        ),
        (
            "k,v\nk,é\n".encode("cp1252"),
            "line 2.*not UTF-8.*encoding",
            {"encoding": "windows-1252"},
            "é",
        ),
        ("k,v\nk,é\n".encode("utf-16"), "not UTF-8.*encoding", {"encoding": "utf-16"}, "é"),
        ("2025,v\n1,2\n", "looks like a value.*skip_rows", {"skip_rows": 0}, 2),
        ("k,v,2.5\nk,2,3.5\n", "'2.5', which looks like a value", {"skip_rows": 0}, 2),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(
    path, save, content, message, option, expected
):
    with refused(path, ebro.InvalidArgumentError, message):
        ebro.write(path, save(content))
    assert loaded(path, save(content), **option)[0]["v"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            'Title\n\nid,s\n1,"two\nlines"\n\n1.9,x\n',
            "line 7, column 'id': '1.9' does not fit bigint",
        ),
        ("id,s\n" + "1,x\n" * 700_000 + "2,x,y\n", "line 700002: the row has 3 cells"),
        ('id,s\n1,x\n2,"open\n3,y\n', "line 3: a quote is never closed"),
        ('{"id":1}\n\n{"id":"x"}\n', "line 3, column 'id'"),
        ('{"id":1}\n{"id":2,"id":3}\n', "line 2, column 'id'.*twice"),
        ('{"id":1}\n{"id":2', "line 2"),
        ('{"id":1}\n{"id" 2}\n{"id":3}', "line 2"),
        ('[{"id":1},{"id":2}', "never closed"),
        ("", "no header"),
    ],
    ids=range(9),
)
def test_a_bad_row_is_reported_with_its_place(path, save, content, message):
    ebro.write(path, {"id": [0], "s": ["x"]})
    with refused(path, ebro.DeltaError, "input: .*" + message):
        ebro.write(path, save(content))


def test_a_column_that_may_have_been_renamed(path, save):
    ebro.write(path, {"id": [1], "name": ["a"]})
    file = save("id,title\n2,b\n")
    with refused(
        path, ebro.SchemaMismatchError, "adds 'title' and lacks 'name'.*rename.*allow_missing"
    ):
        ebro.write(path, file, schema_mode="merge")
    ebro.write(path, file, rename={"title": "name"})
    ebro.write(path, file, schema_mode="merge", allow_missing=True)
    assert (values(path, "name"), values(path, "title")) == (["a", "b", None], ["b", None, None])


def test_many_files_are_one_commit_with_one_type_for_each_column(path, save, tmp_path):
    save("id,v\n1,2\n", "a.csv"), save("V;ID\n0,5;2\n", "b.csv")
    assert loaded(path, tmp_path / "*.csv") == [{"id": 1, "v": 2.0}, {"id": 2, "v": 0.5}]
    with refused(path, ebro.StorageError, "no file matches"):
        ebro.write(path, tmp_path / "*.json")


def test_an_empty_file_does_not_empty_a_table_unasked(path, save):
    ebro.write(path, {"id": [1]})
    with refused(path, ebro.InvalidArgumentError, "allow_empty"):
        ebro.write(path, save("id\n"), "overwrite")
    assert loaded(path, save("id\n"), mode="overwrite", allow_empty=True) == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Who,,What,\nid,name,price,note\n1,a,2,x\n2,b,3,y\n", "two rows.*skip_rows"),
        ("a.csv", "id,name,price\n,,EUR\n1,a,2\n2,b,3\n", "two rows.*units"),
        ("a.csv", "id,name,price\n,,$\n1,a,2\n2,b,\n", "two rows.*units"),
        ("a.csv", "id,price\n" + "1,2\n" * 600_000 + "Total,5\n", "'Total' in column 'id'"),
        ("a.csv", "", "no header"),
        ("a.json", "", "no columns"),
        ("a.jsonl", '// a note\n{"id":1}\n', "line 1: .*JSON"),
    ],
    ids=range(7),
)
@pytest.mark.on_disk
def test_rows_that_are_not_data_do_not_shape_a_new_table(path, name, content, message):
    file = path.parent / name
    file.write_text(content)
    with pytest.raises(ebro.DeltaError, match=message):
        ebro.write(path, file)
    assert not (path / "_delta_log").exists()


@pytest.mark.on_disk
def test_an_empty_json_file_among_others_adds_no_rows(path):
    (path.parent / "a.jsonl").write_text("")
    (path.parent / "b.jsonl").write_text('{"id":1,"kind":"total"}\n')
    ebro.write(path, path.parent / "*.jsonl")
    assert values(path) == [1]


@pytest.mark.parametrize(
    ("content", "types", "expected"),
    [
        ('size,w\n"9,5",1.250\n', {"size": "string"}, {"size": ["9,5"], "w": [1.25]}),
        ("ip,w\n192.168.100.200,1.250\n", {}, {"ip": ["192.168.100.200"], "w": [1.25]}),
        ("code\n12E3\n1E5\n", {}, {"code": ["12E3", "1E5"]}),
        ("name\nSmith, John\nDoe, Jane\n", {}, {"name": ["Smith, John", "Doe, Jane"]}),
        ("k;sum, EUR\nx;1,50\ny;2,75\n", {}, {"k": ["x", "y"], "sum, EUR": [1.5, 2.75]}),
        ('a\tb\n"Weird Al" Y\t"\n', {}, {"a": ['"Weird Al" Y'], "b": ['"']}),
        ('a, b\n1, "y"\n', {}, {"a": [1], "b": ["y"]}),
    ],
)
def test_text_that_looks_like_layout_or_numbers_stays_as_it_is(
    path, save, content, types, expected
):
    mapped = {"delta.columnMapping.mode": "name"}
    ebro.write(path, save(content), column_types=types, table_properties=mapped)
    assert DeltaTable(path).read_arrow().to_pydict() == expected


@pytest.mark.parametrize(
    ("content", "types", "message"),
    [
        ('lat,ids\n40.416,"1,2"\n41.385,"3,4"\n', {}, "'40.416'.*decimal"),
        ("Sales, March\nitem,qty\ntea,1\nmate,2\n", {}, "skip_rows"),
        ('a,b\n1,x\n2,"Big" Al\n', {}, "line 3: text follows a closing quote"),
        ('a,b\n1,"say \\"hi\\""\n', {}, "line 2: text follows a closing quote"),
        ("a\n16777217\n", {"a": "float"}, "does not fit float"),
    ],
)
def test_text_that_would_be_misread_is_refused(path, save, content, types, message):
    with refused(path, ebro.DeltaError, message):
        ebro.write(path, save(content), column_types=types)


def test_a_file_in_a_store_is_not_taken_for_a_pattern(path):
    with refused(path, ebro.UnsupportedFeatureError, "must be local"):
        ebro.write(path, "s3://tables/a.csv")
