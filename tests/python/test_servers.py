"""What only a real server can show. `./dev test --cloud` runs these on each."""

import base64

import numpy as np
import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable
from support import values
from tests.cloud.servers import SECRET


def test_two_appends_to_a_new_path_both_land(server, path, monkeypatch):
    for name in server.options:
        monkeypatch.delenv(name)
    for version in range(2):
        assert (
            ebro.write(path, {"id": [version]}, storage_options=server.options).version == version
        )
    assert values(DeltaTable(path, storage_options=server.options)) == [0, 1]


def test_every_scheme_of_a_store_leads_to_the_table(server, path):
    ebro.write(path, {"id": [1]})
    roots = {
        "s3": ["s3a://{}"],
        "az": [
            "abfs://{}",
            "abfss://{}@tester.dfs.core.windows.net",
            "wasb://{}@tester.blob.core.windows.net",
            "wasbs://{}@tester.blob.core.windows.net",
        ],
        "gs": ["GS://{}"],
    }[server.scheme]
    bucket, key = path.key.split("/", 1)
    for root in roots:
        assert values(f"{root.format(bucket)}/{key}") == [1]


def test_a_missing_bucket_is_not_a_missing_table(server, path):
    with pytest.raises(ebro.TableNotFoundError):
        DeltaTable(path)
    for call in (DeltaTable, lambda uri: ebro.write(uri, {"id": [1]})):
        with pytest.raises(ebro.BucketNotFoundError, match="no bucket or container 'elsewhere'"):
            call(f"{server.scheme}://elsewhere/t")


def test_wrong_credentials_are_denied(server, path):
    wrong = base64.b64encode(SECRET.encode()).decode()
    options = {
        "s3": {"access_key_id": "tester", "secret_access_key": wrong},
        "az": {"account_key": wrong},
    }
    if server.scheme not in options:
        pytest.skip("fake-gcs-server checks no credentials")
    with pytest.raises(ebro.AccessDeniedError) as denial:
        DeltaTable(path, storage_options=options[server.scheme])
    assert wrong not in str(denial.value)


def test_large_files_and_checkpoints_go_in_parts(server, path, masks):
    random = np.random.default_rng(0)
    count = 1_200_000
    rows = pa.table(
        {
            "id": np.arange(count),
            "x": random.random(count),
            "tags": pa.ListArray.from_arrays(
                np.arange(count + 1, dtype=np.int32), random.random(count)
            ),
        }
    )
    ebro.write(path, rows, table_properties={"delta.enableDeletionVectors": masks})
    table = DeltaTable(path)
    assert table.read_arrow().to_pandas().x.equals(rows["x"].to_pandas().rename("x"))
    assert table.update({"x": "-1"}, "id % 100000 = 7").rows_updated == 12
    assert table.delete("x > 0.5 AND id < 5000").rows_deleted > 2000
    assert (
        table.read_arrow(filters="x < 0").sort_by("id")["tags"].to_pylist()
        == rows["tags"].take(np.arange(7, count, 100_000)).to_pylist()
    )
