"""Fixtures for the network's tests. Each runs as an ordinary user, by both routes."""
import os

import pytest
from box import ROUTES
from internet import Internet
from sessions import starting


@pytest.fixture
def internet(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("making networks needs root")
    made = Internet(tmp_path)
    yield made
    made.close()


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def user(box_for, internet):
    return box_for("ordinary")


@pytest.fixture
def start(user, route):
    with starting(user, route) as begin:
        yield begin
