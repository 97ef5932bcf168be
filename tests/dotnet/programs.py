"""Builds the C# programs, and says how to run them."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def built(project):
    """The command for a project, such as "tests/dotnet/Tests"."""
    options = ["--configuration", "Release", "--disable-build-servers", "--verbosity", "quiet"]
    done = subprocess.run(
        ["dotnet", "build", ROOT / f"{project}.csproj", *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    name = Path(project).name
    library = f"LD_LIBRARY_PATH={ROOT}/build/release/lib:{ROOT}/.env/lib"
    return ["env", library, "dotnet", ROOT / f"build/dotnet/bin/{name}/release/{name}.dll"]
