import pytest

from projects import Project


@pytest.fixture(params=["root", "ordinary", "supervised"])
def project(request, box_for):
    """The supervisor also sees what static tools start, so it gets a round of its own."""
    return Project(box_for(request.param), supervised=request.param == "supervised")


@pytest.fixture
def server(project):
    with project.serving() as listener:
        yield listener
