import pytest
from agents import AGENT, agent_runs, python
from box import Box


@pytest.fixture(params=["preload", "supervisor"])
def with_and_without_supervisor(request, monkeypatch):
    """Has Box.guarded use shimgate run, the second time."""
    if request.param == "supervisor":
        monkeypatch.setattr(Box, "guarded", lambda box, *argv, **options:
                            box.bare(box.shimgate, "run", "--", *argv, **options))
    return request.param


@pytest.fixture(params=["preload", "run", "ptrace"])
def command(request, compile_c):
    """command(box, ARG...) has an agent start a command by each route to the confiner. A static
    agent leaves it to the supervisor."""
    def run(box, *argv, **options):
        if request.param == "preload":
            return agent_runs(box, *argv, **options)
        is_static = request.param == "ptrace"
        agent = [compile_c("attempt", "-static"), "run"] if is_static else python(AGENT)
        return box.bare(box.shimgate, "run", "--", *agent, *argv, **options)
    return run
