"""The wheel and the archive, with nothing of the checkout in reach."""

import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from import_orders import EXPECTED_OUTPUT, list_import_orders, make_program
from tests.cloud import mocks, servers

ROOT = Path(__file__).parents[2]
HOME = Path(os.environ["EBRO_INSTALLED"])
ARCHIVE = HOME / "archive"


@pytest.fixture
def run(tmp_path):
    def run(*words, **more):
        settings = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(tmp_path),
            **servers.ISOLATION,
            **more,
        }
        done = subprocess.run(
            words, cwd=tmp_path, env=settings, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(params=["oldest", "newest"])
def venv(request):
    return HOME / request.param / "bin"


def test_the_example_of_the_readme(run, venv, tmp_path):
    readme = (ROOT / "README.md").read_text()
    assert "rooibos" in run(
        venv / "python", "-c", re.search(r"```python\n(.*?)```", readme, re.S)[1]
    )
    (tmp_path / "more.csv").write_text("id,item\n4,tisane\n")
    run(venv / "ebro", "write", "orders", "more.csv")
    assert run(venv / "ebro", "count", "orders", "--where", "item LIKE 't%'") == "2\n"
    version = run(
        venv / "python", "-c", "import importlib.metadata as it; print(it.version('ebro'))"
    )
    assert run(venv / "ebro", "--version") == f"ebro {version}"


def test_typed_rows_and_errors_as_values(run, venv):
    code = """if True:
        import dataclasses, ebro, ebro.either
        Row = dataclasses.make_dataclass("Row", [("id", int), ("tags", list[str] | None)])
        ebro.write("t", [Row(1, ["a"])])
        print(ebro.either.DeltaTable("t").read(Row), ebro.either.DeltaTable("u").count().is_ok())
    """
    assert run(venv / "python", "-c", code) == "Ok(value=[Row(id=1, tags=['a'])]) False\n"


@pytest.mark.parametrize("order", list_import_orders(), ids="-".join)
def test_regular_expressions_work_in_any_import_order(run, venv, order):
    assert run(venv / "python", "-c", make_program(order)) == EXPECTED_OUTPUT


def test_the_wheel_holds_all_that_it_needs(run, venv):
    code = "import ebro; print(ebro.__file__); print(open('/proc/self/maps').read())"
    package, *maps = run(venv / "python", "-c", code).splitlines()
    site = Path(package).parents[1]
    loaded = {Path(it.split()[-1]) for it in maps if re.search(r"arrow|aws|libebro|ssl|stdc", it)}
    assert {it.parent.resolve() for it in loaded} == {(site / "ebro.libs").resolve()}
    assert {"py.typed", "_native.pyi"} <= {it.name for it in (site / "ebro").iterdir()}
    (licences,) = site.glob("ebro-*.dist-info/licenses")
    assert {"LICENSE", "pyarrow", "openssl", "nanobind"} <= {it.name for it in licences.iterdir()}
    assert not [
        it for it in (site / "ebro.libs").iterdir() if bytes(ROOT / ".env") in it.read_bytes()
    ]


def test_a_round_trip_through_minio(run, venv):
    with servers.running("s3") as server:
        uri = f"{server.root}/t"
        code = f"import ebro; ebro.write('{uri}', {{'id': [1, 2]}})"
        run(venv / "python", "-c", code, **server.options)
        run(venv / "ebro", "delete", uri, "--where", "id = 1", **server.options)
        assert run(venv / "ebro", "read", uri, **server.options) == "id\n2\n"


@pytest.mark.parametrize("service", [mocks.S3, mocks.HierarchicalAzure])
def test_tls_is_verified_with_the_systems_certificates(run, venv, service, tmp_path):
    system = "/etc/ssl/certs/ca-certificates.crt"
    if not os.path.exists(system) or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip(
            "this needs Debian's certificates, and a mount namespace in which to replace them"
        )
    certificate = mocks.make_certificate(tmp_path)
    with closing(service(certificate)) as mock:
        code = f"""if True:
            import ebro
            try:
                options = {mock.options!r}
                print(ebro.write({mock.uri!r}, {{"id": [1]}}, storage_options=options).version)
            except ebro.DeltaError as error:
                print(error)
        """
        assert "certificate" in run(venv / "python", "-c", code)
        trusting = ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" {system} && exec "$@"']
        assert run(*trusting, certificate, venv / "python", "-c", code) == "0\n"


def test_an_outside_cmake_project(run, tmp_path):
    run("cmake", "-S", ROOT / "examples/cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={ARCHIVE}")
    run("cmake", "--build", "build")
    copied = re.search(r"\d+", run(tmp_path / "build/copy_orders", tmp_path))[0]
    counts = {run(ARCHIVE / "bin/ebro", "count", it.parent) for it in tmp_path.glob("*/_delta_log")}
    assert (len(counts), f"{copied}\n" in counts) == (2, True)


def test_a_c_program_with_pkg_config(run, tmp_path):
    search = {"PKG_CONFIG_PATH": str(ARCHIVE / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "ebro-c", **search).split()
    run("cc", "-std=c23", ROOT / "examples/copy_table.c", *flags, "-o", "copy")
    (tmp_path / "a.csv").write_text("id\n1\n2\n3\n")
    run(ARCHIVE / "bin/ebro", "write", "from", "a.csv")
    assert run(tmp_path / "copy", "from", "to", "id > 1") == "Copied 2 rows.\n"
