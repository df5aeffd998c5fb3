import pytest
from agents import AGENT, python
from box import Box


@pytest.fixture(params=["unsupervised", "preload"])
def with_and_without_supervisor(request, monkeypatch):
    """Has Box.guarded leave the supervisor out, the first time."""
    monkeypatch.setattr(Box, "guarded", lambda box, *argv, **options:
                        box.bare(*box.launcher(request.param), *argv, **options))
    return request.param


@pytest.fixture(params=["unsupervised", "run", "ptrace"])
def command(request, compile_c):
    """command(box, ARG...) has an agent start a command by each route to the confiner. A static
    agent leaves it to the supervisor."""
    def run(box, *argv, **options):
        is_static = request.param == "ptrace"
        agent = [compile_c("attempt", "-static"), "run"] if is_static else python(AGENT)
        return box.bare(*box.launcher("run" if is_static else request.param), *agent, *argv,
                        **options)
    return run
