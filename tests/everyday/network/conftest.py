"""Fixtures for real servers and clients: a long session, and a user who has a name."""
import glob
import subprocess
from pathlib import Path

import pytest
from sessions import starting


@pytest.fixture(params=["preload", "run"])
def route(request):
    return request.param


@pytest.fixture
def user(box_for, internet, tools, tmp_path):
    """The mount is in the namespace that `internet` has made."""
    box = box_for("ordinary")
    (tmp_path / "passwd").write_text(Path("/etc/passwd").read_text()
                                     + f"someone:x:{box.uid}:{box.uid}::{box.home}:/bin/sh\n")
    subprocess.run(["mount", "--bind", tmp_path / "passwd", "/etc/passwd"], check=True)
    box.env.update(PATH=f"{tools}/rust/bin:{box.env['PATH']}", npm_config_update_notifier="false")
    return box


@pytest.fixture
def start(user, route):
    with starting(user, route) as begin:
        yield begin


@pytest.fixture
def postgres():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    return max(glob.glob("/usr/lib/postgresql/*/bin"))
