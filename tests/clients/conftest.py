"""Runs the commands of docs/clients.md as they stand there. `make test-clients` provides the network namespace."""

import os
import re
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[2] / "docs/clients.md").read_text()


def pytest_sessionstart():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("these clients call home, so they run only where there is no network; use `make test-clients`", 1)


def package_folder(name):
    return Path(find_spec(name).origin).parent


@pytest.fixture
def snippet():
    """The first block of code under a heading."""
    return lambda heading: re.search(rf"## {heading}\n.*?```\w+\n(.*?)\n```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def shell(tmp_path):
    """Runs a command in tmp_path, with an empty home and nothing of this environment, and returns its output."""
    home = tmp_path / "home"
    (home / ".codex").mkdir(parents=True)
    (home / ".codex/config.toml").write_text("check_for_update_on_startup = false\nanalytics.enabled = false\n")
    programs = [package_folder("claude_agent_sdk") / "_bundled", package_folder("codex_cli_bin") / "bin"]
    path = os.pathsep.join(map(str, [*programs, Path(sys.executable).parent, os.defpath]))

    def run(command, **environment):
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=tmp_path,
            env={"HOME": str(home), "PATH": path} | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
