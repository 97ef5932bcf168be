"""The ./dev script."""

import functools
import http.server
import io
import os
import shutil
import subprocess
import tarfile
import threading

from support import ROOT


def test_python_keeps_the_directory_and_standard_streams(tmp_path):
    code = "import os, sys, ebro; print(os.getcwd(), sys.stdin.read())"
    done = subprocess.run(
        [ROOT / "dev", "python", "-c", code], cwd=tmp_path, input=b"in", capture_output=True
    )
    assert done.stdout.decode() == f"{tmp_path} in\n"


def test_micromamba_is_downloaded_when_the_machine_has_none(tmp_path):
    checkout, served, tools = (tmp_path / name for name in ("checkout", "served", "tools"))
    for directory in (checkout, served / "2.9.0-0", tools):
        directory.mkdir(parents=True)
    for name in ("dev", "environment.yml", "environment-dev.yml", "requirements-dev.txt"):
        shutil.copy(ROOT / name, checkout)
    for name in [
        "bash",
        "bzip2",
        "cat",
        "curl",
        "dirname",
        "flock",
        "mkdir",
        "mktemp",
        "mv",
        "rm",
        "tar",
        "uname",
    ]:
        (tools / name).symlink_to(shutil.which(name))
    # It stands in for the real one, and stops ./dev at the point where that would take over.
    program = b'#!/bin/sh\necho "micromamba $1" >&2; exit 42\n'
    for platform in ("linux-64", "linux-aarch64"):
        with tarfile.open(served / f"2.9.0-0/micromamba-{platform}.tar.bz2", "w:bz2") as archive:
            entry = tarfile.TarInfo("bin/micromamba")
            entry.size, entry.mode = len(program), 0o755
            archive.addfile(entry, io.BytesIO(program))

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def run(releases):
            url = f"http://127.0.0.1:{server.server_port}{releases}"
            environment = {
                "PATH": os.fspath(tools),
                "HOME": os.fspath(tmp_path),
                "EBRO_MICROMAMBA_RELEASES": url,
            }
            return subprocess.run(
                [checkout / "dev", "build"], env=environment, capture_output=True, text=True
            )

        failed, done, cached = run("/missing"), run(""), run("/missing")
        server.shutdown()
    assert (failed.returncode != 0, "404" in failed.stderr) == (True, True)
    assert (done.returncode, cached.returncode) == (42, 42)
    assert "micromamba create" in done.stderr
