"""Starts agents by each route, and ends them."""
import pytest

from box import ROUTES
from working import Agent


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def start_agent():
    agents = []

    def start(box, route, *flags):
        agents.append(Agent(box, route, *flags))
        return agents[-1]

    yield start
    for agent in agents:
        agent.stop()
