import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import ebro
from support import values


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("filters")
    columns = {
        "id": [0, 1, 2, 3],
        "n": pa.array([7, -7, 0, None], pa.int32()),
        "x": [1.5, math.nan, -0.0, None],
        "d": pa.array([Decimal("1.25"), Decimal("-2.50"), Decimal(0), None], pa.decimal128(6, 2)),
        "s": ["Héllo", "50%_\n", "", None],
        "t": [
            dt.datetime(2024, 2, 29, 13, 14, 15, 16, dt.UTC),
            dt.datetime(1969, 12, 31, 23, 59, 59, 5, dt.UTC),
            None,
            None,
        ],
        "odd `name`": [True, False, None, None],
        "r": [{"a": {"b": 1}}, {"a": {"b": 2}}, {"a": None}, None],
        "l": [[1, 2], [None], [], None],
        "m": pa.array([[("k", 1)], [("j", 2)], [], None], pa.map_(pa.string(), pa.int64())),
    }
    ebro.write(path, columns)
    return ebro.DeltaTable(path)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("n != 7", [1, 2]),
        ("NOT (n > 0 OR s = 'zz')", [1, 2]),
        ("n > 0 OR id = 3", [0, 3]),
        ("n <=> NULL", [3]),
        ("n IS DISTINCT FROM 7", [1, 2, 3]),
        ("n IN (7, NULL)", [0]),
        ("n NOT IN (7, NULL)", []),
        ("n NOT IN (7, 0.5)", [1, 2]),
        ("id IN (n + 8, n + 2)", [1, 2]),
        ("n NOT BETWEEN -7 AND 0", [0]),
        ("n < 3000000000 AND n = '7'", [0]),
        ("x > 1e308", [1]),
        ("x = x", [0, 1, 2]),
        ("x IN (0, CAST('nan' AS DOUBLE))", [1, 2]),
        ("greatest(x, n) > 100", [1]),
        ("least(n, id) = 3", [3]),
        ("d = 1.250 OR d < -2.499", [0, 1]),
        ("d * n = 17.5", [1]),
        ("d > 0.00000000000000000000000000000000000001", [0]),
        ("n / 2 = 3.5", [0]),
        ("n % 4 = -3 AND pmod(n, 4) = 1 AND n div 2 = -3", [1]),
        ("n != 0 AND 14 / n = 2", [0]),
        ("n = 0 OR 14 / n = 2", [0, 2]),
        ("CASE WHEN n = 0 THEN 0 WHEN 7 / n > 0 THEN 1 END = 1", [0]),
        ("CASE n WHEN 7 THEN 'a' WHEN 0 THEN 'b' ELSE 'c' END = 'c'", [1, 3]),
        ("coalesce(n, 1 / (id - 2)) = 1", [3]),
        ("nullif(n, 7) IS NULL", [0, 3]),
        ("try_cast(s AS INT) IS NULL", [0, 1, 2, 3]),
        ("s LIKE 'H_llo'", [0]),
        (r"s LIKE '50\%\__'", [1]),
        ("s LIKE '%!%%' ESCAPE '!'", [1]),
        ("s NOT LIKE '%l%'", [1, 2]),
        ("s ILIKE 'hÉ%'", [0]),
        ("s LIKE 'H.%'", []),
        (r"s RLIKE '^\\d+'", [1]),
        ("`odd ``name``` IS NOT TRUE", [1, 2, 3]),
        ("R.a.B = 2", [1]),
        ("r.a IS NULL", [2, 3]),
        ("l[1] = 2 OR m['j'] = 2", [0, 1]),
        ("size(l) = 0 AND size(m) = 0", [2]),
        ("array_contains(l, 2) IS NULL", [1, 3]),
        ("t < DATE '1970-01-01' AND to_date(t) = '1969-12-31' AND second(t) = 59", [1]),
        ("t + INTERVAL 1 YEAR = '2025-02-28T13:14:15.000016Z'", [0]),
        ("t < current_timestamp() - INTERVAL '1 day' -- old\n AND /* and */ true", [0, 1]),
        ("NULL", []),
    ],
)
def test_sql_has_sparks_meaning(table, condition, expected):
    assert values(table, "id", condition) == expected


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("1 + 2 * 3 - -4", "11"),
        ("7 / 2", "3.5"),
        ("1.0 / 3", "0.333333"),
        ("2.00 / 3.0", "0.666667"),
        ("1.5 * 1.25 + 1", "2.875"),
        ("-5.5 % 2", "-1.5"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("6 & 3 | 8 ^ 1", "11"),
        ("round(2.5) || round(-2.5) || round(1250, -2)", "3-31300"),
        ("round(2.675D, 2)", "2.68"),
        ("floor(-1.5) || ceil(1.2D) || abs(-3Y)", "-223"),
        ("pow(2, 24) || ' ' || sqrt(0.25) || ' ' || log10(1000)", "1.6777216E7 0.5 3.0"),
        ("nvl(ln(0), 1)", "1.0"),
        ("CAST(-1.9 AS INT) || CAST(1.9D AS TINYINT) || CAST(true AS LONG)", "-111"),
        ("CAST(1.005 AS DECIMAL(4,2))", "1.01"),
        ("CAST(' 12 ' AS INT) + 1", "13"),
        ("CAST(1.5 AS TIMESTAMP)", "1970-01-01 00:00:01.5"),
        ("CAST(TIMESTAMP '1970-01-02' AS BIGINT)", "86400"),
        ("TIMESTAMP '2026-07-01 12:00 Europe/Madrid'", "2026-07-01 10:00:00"),
        ("TIMESTAMP_NTZ '2026-7-1T1:2:3+05:00'", "2026-07-01 01:02:03"),
        ("'it''s' ' ' \"\\u00e9\\t\" || r'\\n' || CAST(X'41' AS STRING)", "it's é\t\\nA"),
        (r"'\101\0'", "A\0"),
        ("upper('é') || length('é😀') || octet_length('é')", "É22"),
        (
            "substring('héllo', 2, 3) || substr('héllo', -2) || substring('abc', 0, 1)",
            "élllo" + "a",
        ),
        ("left('héllo', 2) || right('héllo', 9) || instr('héllo', 'l')", "héhéllo3"),
        ("trim('  a\\t ') || lpad('7', 3, '0') || rpad('abc', 2)", "a\t007ab"),
        ("replace('aXbX', 'X') || split_part('a.b.c', '.', -1)", "abc"),
        ("concat_ws('-', 'a', NULL, 1) || coalesce(concat('a', NULL), '!')", "a-1!"),
        ("DATE '2024-01-31' + 30", "2024-03-01"),
        ("add_months('2024-01-31', 1) || last_day('2023-02-01')", "2024-02-292023-02-28"),
        ("datediff('2024-03-01', '2024-02-01')", "29"),
        ("dayofweek('2027-01-02') || weekofyear('2027-01-02') || quarter('2027-04-01')", "7532"),
        ("extract(MONTH FROM DATE '2024-02-29') || dayofyear('2024-12-31')", "2366"),
        (
            "date_trunc('WEEK', '2027-01-02 10:00') || trunc('2027-05-09', 'quarter')",
            "2026-12-28 00:00:002027-04-01",
        ),
        ("date_format('2027-01-02 03:04:05', \"yyyy-MM-dd'T'HH\")", "2027-01-02T03"),
    ],
)
def test_values(table, expression, text):
    assert table.count(f"CAST({expression} AS STRING) = :text", params={"text": text}) == 4


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("", "empty"),
        ("idd = 1", "no column 'idd'; did you mean 'id'"),
        ("r.z = 1", "no field 'z'"),
        ("uper(s) = 'A'", "did you mean 'upper'"),
        ("id = 1 1", "character 8"),
        ("s = 'a", "never closed"),
        ("id IN ()", "empty"),
        ("id = :missing", "no value"),
        ("id + 1", "true or false"),
        ("t = 1", "timestamp and int"),
        ("t > '31/12/2024'", "'31/12/2024' cannot be cast to timestamp"),
        ("s = 1", "'Héllo' cannot be cast to bigint"),
        ("id / n > 1", "divide by zero"),
        ("n * 2147483647 > 0", "overflow"),
        ("\"s\" = 'Héllo'", "write `s` for the column"),
        ("s RLIKE '('", "regular expression"),
        ("(" * 5000 + "true" + ")" * 5000, "nests more than"),
        ("1" + " + 1" * 5000 + " = id", "nests more than"),
        ("pmod(" * 30 + "id" + ", 7)" * 30 + " = 1", "more than 200000 parts"),
        ([("id", "~", 1)], "operator"),
        ([], "non-empty"),
        (pc.utf8_swapcase(pc.field("s")) == "a", "utf8_swapcase"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_name_the_cause(table, condition, message):
    with pytest.raises(ebro.InvalidExpressionError, match=message):
        table.read_arrow(filters=condition)


def test_parameters_are_values_and_never_sql(table):
    assert table.count("s = :s", params={"s": "' OR true OR '"}) == 0
    assert (
        table.count("id IN (:ids) AND t > :t", params={"ids": {0, 1}, "t": dt.date(2000, 1, 1)})
        == 1
    )
    assert table.count("id IN :ids", params={"ids": []}) == 0
    assert table.count("id < :big AND n <=> :none", params={"big": 2**70, "none": None}) == 1


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ([("n", ">=", 0), ("s", "!=", "")], [0]),
        ([[("id", "=", 0)], [("id", ">", 1), ("n", "not in", [7])]], [0, 2]),
        ([("odd `name`", "==", False)], [1]),
        ([(("r", "a", "b"), "in", (2, 3))], [1]),
        ((pc.field("n") > 0) | pc.field("n").is_null(), [0, 3]),
        (~(pc.field("id") + 1 == 2) & pc.field("s").is_valid(), [0, 2]),
        (pc.field("n").isin([0, None]), [2, 3]),
        (pc.field("n") / 2 == 3, [0]),
        (pc.field("r", "a", "b") == 1, [0]),
        (pc.field("x").is_null(nan_is_null=True), [1, 3]),
        (pc.starts_with(pc.field("s"), "H"), [0]),
        (pc.field("n").cast(pa.string()) == "-7", [1]),
        (pc.field("t") > pa.scalar(0, pa.timestamp("s", "Asia/Tokyo")), [0]),
    ],
)
def test_pyarrow_forms(table, filters, expected):
    assert values(table, "id", filters) == expected


def test_long_filters_are_ordinary(table):
    assert values(table, "id", " OR ".join(f"id = {n}" for n in range(3, 5000))) == [3]
    assert values(table, "id", [("id", "in", range(2, 100_000))]) == [2, 3]
