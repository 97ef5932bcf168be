"""Programs that import Ebro among its peers, and then match a regular expression in each."""

import itertools
import random

PEERS = ["pyarrow.compute", "pandas", "polars", "duckdb", "deltalake"]


def list_import_orders():
    """Each subset of the peers comes before Ebro once, and the other peers after it."""
    shuffle = random.Random(0).sample
    return [
        [
            *shuffle(before, size),
            "ebro",
            *shuffle([it for it in PEERS if it not in before], 5 - size),
        ]
        for size in range(len(PEERS) + 1)
        for before in itertools.combinations(PEERS, size)
    ]


def make_program(order):
    """It writes a table in its working directory, and prints `EXPECTED_OUTPUT`."""
    # Not deltalake's to_pyarrow_table(): PyArrow's threads may then hang as Python exits.
    return f"""if True:
        import {", ".join(order)}
        values = ["abc", "été", "aéc"]
        ebro.write("t", polars.DataFrame({{"s": values}}))
        table = ebro.DeltaTable("t")
        rows = table.read_arrow()
        query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable("t"))
        try:
            table.count("s RLIKE '('")
        except ebro.DeltaError:
            print(
                table.count("s RLIKE 'a.c' AND s ILIKE 'A%C' AND s LIKE 'a_c'"),
                pyarrow.compute.match_substring_regex(rows["s"], "a.c").to_pylist().count(True),
                pandas.Series(values).str.contains("a.c").sum(),
                table.to_polars()["s"].str.contains("a.c").sum(),
                duckdb.sql("select countif(regexp_matches(s, 'a.c')) from rows").fetchall()[0][0],
                query.execute("select * from t where s ~ 'a.c'").read_all().num_rows,
                flush=True,
            )
    """


EXPECTED_OUTPUT = "2 2 2 2 2 2\n"
