"""What Ebro loads into a process, what it exports, and which limits it takes from it."""

import re
import shutil
import subprocess

import pytest

from import_orders import EXPECTED_OUTPUT, list_import_orders, make_program
from support import EBRO, ROOT, run_python

LIBRARY_DIRECTORY = EBRO.parents[1] / "lib"


@pytest.mark.parametrize("order", list_import_orders(), ids="-".join)
def test_regular_expressions_work_in_any_import_order(order, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python(make_program(order)) == EXPECTED_OUTPUT


def list_exports(library):
    output = subprocess.check_output(["nm", "-DC", "--defined-only", library], text=True)
    return [line.split(" ", 2)[2] for line in output.splitlines()]


def test_only_the_public_api_is_exported():
    headers = "".join(it.read_text() for it in (ROOT / "include/ebro").iterdir())
    public_names = set(re.findall(r"\w+", headers))
    exports = list_exports(LIBRARY_DIRECTORY / "libebro.so")
    paths = [re.match(r"(?:[\w ]+ for )?ebro::([\w:~]+)", it) for it in exports]
    assert all(paths)
    assert len(paths) > 100
    assert {name for it in paths for name in re.findall(r"\w+", it[1])} <= public_names
    assert list_exports(ROOT / "python/ebro/_native.abi3.so") == ["PyInit__native"]
    for module in ("azure", "gcs", "http", "s3"):
        assert list_exports(LIBRARY_DIRECTORY / f"ebro_{module}.so") == ["ebro_module_factory"]


def test_an_sdk_is_loaded_only_for_its_scheme(tmp_path, s3):
    code = f"""
        import re, sys, ebro
        def print_loaded():
            maps = open("/proc/self/maps").read()
            print(sorted(set(re.findall(r"lib(aws|azure|google|curl)[-_.]", maps))))
        ebro.write(sys.argv[1], {{"id": [1]}})
        ebro.DeltaTable(sys.argv[1]).count("id = 1")
        print_loaded()
        ebro.write({s3.uri!r}, {{"id": [1]}}, storage_options={s3.options!r})
        print_loaded()
    """
    assert run_python(code, tmp_path / "t") == "[]\n['aws', 'curl']\n"


def test_a_missing_module_is_named(tmp_path, s3):
    shutil.copy(LIBRARY_DIRECTORY / "libebro.so.0.1", tmp_path)
    environment = {"LD_LIBRARY_PATH": str(tmp_path)}
    options = [f"--storage-option={name}={value}" for name, value in s3.options.items()]
    done = subprocess.run(
        [EBRO, "count", s3.uri, *options], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, "cannot load the module ebro_s3" in done.stderr) == (1, True)


VERSION_2 = {
    "cgroup": "0::/pod/job\n",
    "mountinfo": "30 1 0:26 / {root} rw shared:4 - cgroup2 cgroup2 rw\n",
    "pod/memory.max": 400 << 20,
    "pod/cpu.max": "max 100000",
    "pod/job/memory.max": "max",
    "pod/job/cpu.max": "50000 100000",
}
VERSION_1 = {
    "cgroup": "5:memory:/docker/abc/job\n3:cpu,cpuacct:/job\n0::/\n",
    "mountinfo": "31 1 0:27 /docker/abc {root}/memory rw - cgroup cgroup rw,memory\n"
    "32 1 0:28 / {root}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n",
    "memory/memory.limit_in_bytes": 9223372036854771712,
    "memory/job/memory.limit_in_bytes": 400 << 20,
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100000,
    "cpu/job/cpu.cfs_quota_us": 100000,
    "cpu/job/cpu.cfs_period_us": 100000,
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2], ids=["v1", "v2"])
def test_defaults_follow_the_cgroup_of_the_process(files, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("this needs a mount namespace, in which to replace files of /proc")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content).format(root=tmp_path))
    mounts = "".join(f"mount --bind {it} /proc/$$/{it} && " for it in ("cgroup", "mountinfo"))
    command = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        mounts + 'exec "$0"',
        EBRO.with_name("print_defaults"),
    ]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"1 {100 << 20}\n"
