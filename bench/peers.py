"""Setting up the engines that Ebro is compared with."""

import functools
import os
from importlib.resources import files

import duckdb


@functools.cache
def duckdb_connection():
    """A connection with its extensions from their wheels. It never downloads one."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("delta", "httpfs"):
        extensions = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(extensions / f"{name}.duckdb_extension"))
    if "EBRO_TEST_SERVER" in os.environ:
        names = ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "ENDPOINT_URL")
        connection.execute(
            "create secret (type s3, key_id ?, secret ?, region ?, endpoint ?, "
            "use_ssl false, url_style 'path')",
            [os.environ[f"AWS_{name}"].removeprefix("http://") for name in names],
        )
        # Its cache would spare it the reading that the others do.
        connection.execute("set enable_external_file_cache = false")
    connection.execute("set enable_progress_bar = false; set timezone = 'UTC'")
    return connection
