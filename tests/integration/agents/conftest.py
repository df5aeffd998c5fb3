"""An ordinary user's box, and the two ways to start an agent in it."""
import pytest

from box import ROUTES
from standin import command_line


@pytest.fixture
def box(box_for):
    return box_for("ordinary")


@pytest.fixture(params=ROUTES)
def launch(request, box):
    """launch(ARGV...) starts a program as the agent."""
    return lambda *argv, **options: box.bare(*box.launcher(request.param), *argv, **options)


@pytest.fixture
def agent(box, launch):
    """agent(NAME, STEP...) starts a stand-in, and has the status of its last step."""
    return lambda name, *steps, **options: launch(*command_line(box, name, *steps), **options)
