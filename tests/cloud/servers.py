"""MinIO, Azurite and fake-gcs-server on loopback, each with one empty bucket."""

import base64
import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs

BUCKET = "tables"
SECRET = "only-for-the-tests"
AZURE_KEY = base64.b64encode(SECRET.encode() * 2).decode()

# No SDK may look for credentials anywhere else.
ISOLATION = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


def clean_environment():
    """This process's variables, without those that could lead to a real cloud."""
    foreign = ("AWS_", "AZURE_", "GOOGLE_", "SERVICE_ACCOUNT", "CLOUD_STORAGE_")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
    return kept | ISOLATION


@dataclass
class Server:
    scheme: str
    port: int

    @classmethod
    def named(cls, text):
        scheme, port = text.split(":")
        return cls(scheme, int(port))

    def __str__(self):
        return f"{self.scheme}:{self.port}"

    @property
    def root(self):
        return f"{self.scheme}://{BUCKET}"

    @property
    def options(self):
        """The storage options that lead to it."""
        url = f"http://127.0.0.1:{self.port}"
        return {
            "s3": {
                "AWS_ENDPOINT_URL": url,
                "AWS_ACCESS_KEY_ID": "tester",
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_REGION": "us-east-1",
                "AWS_ALLOW_HTTP": "true",
            },
            "az": {
                "AZURE_STORAGE_ENDPOINT": f"{url}/tester",
                "AZURE_STORAGE_ACCOUNT_NAME": "tester",
                "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEY,
                "AZURE_ALLOW_HTTP": "true",
            },
            "gs": {"GOOGLE_BASE_URL": url, "GOOGLE_SKIP_SIGNATURE": "true"},
        }[self.scheme]

    def file_system(self):
        """A client that owes nothing to Ebro."""
        host = f"127.0.0.1:{self.port}"
        if self.scheme == "az":
            return fs.AzureFileSystem(
                "tester",
                account_key=AZURE_KEY,
                blob_storage_authority=host,
                dfs_storage_authority=host,
                blob_storage_scheme="http",
                dfs_storage_scheme="http",
            )
        if self.scheme == "gs":
            return fs.GcsFileSystem(
                anonymous=True, endpoint_override=host, scheme="http", project_id="p"
            )
        return fs.S3FileSystem(
            access_key="tester",
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=host,
            scheme="http",
            allow_bucket_creation=True,
        )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def command_for(scheme, port, directory):
    return {
        "s3": [
            "minio",
            "server",
            "--quiet",
            f"--address=127.0.0.1:{port}",
            f"--certs-dir={directory}/certs",
            f"{directory}/data",
        ],
        "az": [
            "azurite-blob",
            *f"--blobHost 127.0.0.1 --blobPort {port} --inMemoryPersistence --silent".split(),
            *["--disableTelemetry", "--skipApiVersionCheck"],
        ],
        "gs": [
            "fake-gcs-server",
            *f"-scheme http -host 127.0.0.1 -port {port} -backend memory -log-level error".split(),
            *["-external-url", f"http://127.0.0.1:{port}", "-public-host", f"127.0.0.1:{port}"],
        ],
    }[scheme]


@contextmanager
def listening(command, port, **options):
    """Runs a server for the while, from when it takes connections."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            deadline = time.monotonic() + 180
            while True:
                try:
                    socket.create_connection(("127.0.0.1", port)).close()
                    break
                except ConnectionError:
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"{command[0]} did not start") from None
                    time.sleep(0.05)
            yield
        finally:
            process.kill()


@contextmanager
def running(scheme, parent=None):
    """Starts the server for a scheme. MinIO keeps its objects in a directory under `parent`."""
    server = Server(scheme, free_port())
    environment = clean_environment() | {
        "MINIO_ROOT_USER": "tester",
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "AZURITE_ACCOUNTS": f"tester:{AZURE_KEY}",
    }
    with tempfile.TemporaryDirectory(dir=parent) as directory:
        command = command_for(scheme, server.port, Path(directory).absolute())
        with listening(command, server.port, env=environment, cwd=directory):
            server.file_system().create_dir(BUCKET)
            yield server
