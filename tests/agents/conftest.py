"""Fixtures for the tests with real agents."""
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from box import BUILD, ROOT
from world import AGENTS_DIR, World


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    """The build, laid out as `make install` does it."""
    if os.geteuid() != 0 or not AGENTS_DIR.is_dir():
        pytest.fail(f"These tests need root, and the agents in {AGENTS_DIR}: run make test-agents")
    prefix = tmp_path_factory.mktemp("product")
    prefix.chmod(0o755)
    subprocess.run(["scripts/install-files", "add", prefix, BUILD, BUILD, BUILD / "man"],
                   cwd=ROOT, check=True)
    return prefix


@pytest.fixture
def world_for(product):
    """world_for("codex"). Agents and the default policy both treat the temp folder specially, so
    a world lies in /home."""
    with ExitStack() as cleanup:
        def make(agent, **options):
            root = Path(tempfile.mkdtemp(prefix="shimgate-test-", dir="/home")).resolve()
            cleanup.callback(shutil.rmtree, root)
            root.chmod(0o755)
            world = World(root, product, agent, **options)
            cleanup.callback(world.close)
            return world

        yield make


@pytest.fixture(params=["preload", "run"])
def route(request):
    return request.param
