"""An ordinary user's box, and the two ways to start an agent in it."""
import pytest

from standin import command_line


@pytest.fixture
def box(box_for):
    return box_for("ordinary")


@pytest.fixture(params=["preload", "run"])
def launch(request, box):
    """launch(ARGV...) starts a program as the agent."""
    if request.param == "preload":
        return box.guarded
    return lambda *argv, **options: box.bare(box.shimgate, "run", "--", *argv, **options)


@pytest.fixture
def agent(box, launch):
    """agent(NAME, STEP...) starts a stand-in, and has the status of its last step."""
    return lambda name, *steps, **options: launch(*command_line(box, name, *steps), **options)
