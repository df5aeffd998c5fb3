"""Fixtures for the tests of checkpoints. Each runs as an ordinary user, by both routes."""
import pytest
from box import ROUTES
from undoing import Agent, shell


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def user(box_for):
    return box_for("ordinary")


@pytest.fixture
def project(user):
    """A repository with an edit, an untracked file and an ignored one."""
    shell(user, """
        git init -qb main; mkdir src; echo old >src/main.c; echo .env >.gitignore
        git add .; git commit -qm First
        echo edited >src/main.c; echo new >notes.txt; echo KEY=1 >.env; chmod 600 .env""")
    return user


@pytest.fixture
def start(user, route):
    """start(LINES) begins a session under the default policy and those lines, and runs one call."""
    sessions = []

    def begin(lines="", **options):
        user.policy("include @default\n" + lines)
        sessions.append(Agent(user, route, **options))
        assert sessions[-1]("true").returncode == 0
        return sessions[-1]

    yield begin
    for session in sessions:
        session.close()
