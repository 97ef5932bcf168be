import functools
import os
import uuid
from contextlib import closing

import pytest

import ebro
from ebro import _native
from tests.cloud import mocks, remote_path, servers


def pytest_addoption(parser):
    parser.addoption("--threads", type=int, default=0, help="Ebro's; by default one for each core")


def pytest_configure(config):
    ebro.configure(threads=config.getoption("threads") or None)
    if remote_path.server():
        remote_path.skip_tests_that_take_it_for_a_file()
        remote_path.keep_pyarrow_on_the_server()
    else:
        environment = servers.clean_environment()
        os.environ.clear()
        os.environ.update(environment)


def pytest_collection_modifyitems(config, items):
    """On a server, only the tests that have a table there are run."""

    def belongs(item):
        if not remote_path.server():
            return "server" not in item.fixturenames
        if item.get_closest_marker("with_peers") and remote_path.server().scheme != "s3":
            return False
        return {"path", "server"} & {*item.fixturenames} and not item.get_closest_marker("on_disk")

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


@pytest.fixture
def server():
    """The server that `./dev test --cloud` is at."""
    return remote_path.server()


@pytest.fixture
def path(tmp_path):
    """Where a test's table goes. Nothing is there yet."""
    if server := remote_path.server():
        # A bucket of its own, as the emulators take longer to list the more a bucket holds.
        remote_path.client().create_dir(bucket := uuid.uuid4().hex)
        return remote_path.RemotePath(f"{server.scheme}://{bucket}/lake/table")
    return tmp_path / "table"


@pytest.fixture
def s3():
    with closing(mocks.S3()) as mock:
        yield mock
        _native.finish_background_work()


@pytest.fixture
def configure(pytestconfig):
    """`ebro.configure`, undone after the test."""
    usual = functools.partial(ebro.configure, threads=pytestconfig.getoption("threads") or None)
    yield usual
    usual()


@pytest.fixture(params=[False, True], ids=["rewriting", "masking"])
def masks(request):
    """Runs a test without and with deletion vectors."""
    return request.param
