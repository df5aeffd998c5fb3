"""A person at two terminals: an agent runs in one, and `shimgate allow` in the other."""
import pytest
from model import PORT
from terminal import Conversation, Terminal
from world import FAR_HOST

FETCH = f"import urllib.request\nurllib.request.urlopen('http://{FAR_HOST}:{PORT}/reached')\n"
STORE = "import os\nopen(os.path.expanduser('~/notes/today'), 'w')\n"


@pytest.mark.parametrize("name", ["pi", "claude"])
def test_a_tool_a_host_and_a_write_are_each_put_right_by_one_allow(world_for, name, route):
    world = world_for(name)
    world.write(world.home / "bin/tracker", "#!/bin/sh\necho $1 >tracked\n", 0o755)
    world.env["PATH"] += f":{world.home}/bin"
    world.write("fetch.py", FETCH)
    world.write("store.py", STORE)
    world.write(world.home / "notes/yesterday", "")
    agent = Conversation(world, route)
    person = Terminal(world, "person", "bash", "--norc")
    for command, rule, took_effect in [
        ("tracker list", "allow tracker list", (world.workspace / "tracked").exists),
        ("python3 fetch.py", f"grant connect {FAR_HOST}:{PORT}",
         lambda: "/reached" in world.requests()),
        ("python3 store.py", "grant write ~/notes", (world.home / "notes/today").exists),
    ]:
        assert "The user can run `shimgate allow`" in agent.ask_for(command)[0]
        assert not took_effect()
        person.enter("shimgate allow --last")
        person.wait_for("Save it?")
        assert rule in person.screen()
        person.enter("yes")
        person.wait_for("Saved in")
        person.tmux("send-keys", "-t", "person", "C-l")
        person.wait_until(lambda: "Save" not in person.screen())
        assert "shimgate:" not in agent.ask_for(command)[0] and took_effect()
    assert world.refused_housekeeping() == []
    assert not [record for record in world.records() if "github.com" in str(record["argv"])]
    assert [record["type"] for record in world.records()].count("start") == 1
