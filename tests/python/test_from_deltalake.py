"""Each pair of calls on the page for users of deltalake does the same."""

import re
import subprocess

import deltalake
import polars as pl
import pyarrow as pa
import pytest

import ebro
from support import ROOT, tuples

ROWS = re.findall(
    r"^\| (?!deltalake \|)(`.*)\|$", (ROOT / "docs/from-deltalake.md").read_text(), re.M
)


def comparable(value):
    if isinstance(value, pl.LazyFrame):
        value = value.collect()
    if hasattr(value, "__arrow_c_stream__"):
        rows = pa.table(value)
        return tuples(
            rows.drop_columns([it for it in rows.column_names if it == "_commit_timestamp"])
        )
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [it["version"] for it in value]
    if isinstance(value, list):
        return sorted(name.rsplit("/", 1)[-1] for name in value)
    return value if isinstance(value, int | dict | pa.Schema) else None


@pytest.mark.parametrize("row", ROWS)
def test_a_call_of_deltalake_and_its_pair_do_the_same(tmp_path, row):
    rows = pa.table({"id": [2, 3], "item": ["c", "d"], "price": [3.0, 4.0]})
    model = tmp_path / "model"
    feed = {"delta.enableChangeDataFeed": "true"}
    for first in (0, 2):
        some = rows.set_column(0, "id", pa.array([first - 1, first]))
        deltalake.write_deltalake(model, some, mode="append", configuration=feed)
    outcomes = []
    for engine, cell in zip((deltalake, ebro), row.split(" | "), strict=True):
        path, new = (str(tmp_path / f"{engine.__name__}{it}") for it in ("", "-new"))
        subprocess.run(["cp", "-a", model, path], check=True)
        names = vars(engine) | {
            "ebro": ebro,
            "pa": pa,
            "pl": pl,
            "path": path,
            "new": new,
            "rows": rows,
        }
        value = eval(cell.strip(" `"), names | {"t": engine.DeltaTable(path)})
        table = ebro.DeltaTable(new if "(new" in cell else path)
        is_read = table.version == 1 and "(new" not in cell
        state = (tuples(table), table.schema, table.metadata.properties, len(table.files()) == 1)
        outcomes.append((comparable(value) if is_read and "vacuum" not in cell else None, state))
    assert outcomes[0] == outcomes[1]
