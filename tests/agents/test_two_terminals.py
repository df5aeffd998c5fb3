"""A person at two terminals: an agent runs in one, and `shimgate allow` in the other."""
import json
import shlex
import time

import pytest
from model import PORT
from world import FAR_HOST, ROUTES

# For each agent: its arguments, and what its screen shows once it takes a prompt.
INTERACTIVE = {"pi": (["--provider", "mock", "--model", "mock"], "mock"),
               "claude": (["--dangerously-skip-permissions"], "bypass permissions on")}

FETCH = f"import urllib.request\nurllib.request.urlopen('http://{FAR_HOST}:{PORT}/reached')\n"
STORE = "import os\nopen(os.path.expanduser('~/notes/today'), 'w')\n"


class Terminal:
    def __init__(self, world, name, *argv):
        self.world, self.name = world, name
        self.tmux("new-session", "-d", "-s", name, "-x", "200", "-y", "50", shlex.join(argv))

    def tmux(self, *words):
        return self.world.bare("tmux", *words, check=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J", "-t", self.name)

    def wait_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.screen()
            time.sleep(0.2)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.screen())

    def enter(self, line):
        """An agent takes an Enter that comes with the text for part of a paste."""
        self.tmux("send-keys", "-t", self.name, "-l", line)
        self.wait_for(line)
        self.tmux("send-keys", "-t", self.name, "Enter")


def skip_first_run_steps(world):
    """At a terminal, Claude Code would ask questions and try to fetch its plugins."""
    world.configure(".claude.json", {
        "hasCompletedOnboarding": True, "bypassPermissionsModeAccepted": True,
        "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
        "projects": {str(world.workspace): {"hasTrustDialogAccepted": True}}})
    world.configure(".claude/settings.json", {"skipDangerousModePermissionPrompt": True})


@pytest.mark.parametrize("name", INTERACTIVE)
def test_a_tool_a_host_and_a_write_are_each_put_right_by_one_allow(world_for, name, route):
    world = world_for(name)
    skip_first_run_steps(world)
    world.write(world.home / "bin/tracker", "#!/bin/sh\necho $1 >tracked\n", 0o755)
    world.env["PATH"] += f":{world.home}/bin"
    world.write("fetch.py", FETCH)
    world.write("store.py", STORE)
    world.write(world.home / "notes/yesterday", "")
    world.script([])
    arguments, ready = INTERACTIVE[name]
    agent = Terminal(world, "agent", *ROUTES[route], name, *arguments)
    person = Terminal(world, "person", "bash", "--norc")
    agent.wait_for(ready)
    steps = []

    def ask_for(command):
        steps.append(command)
        (world.model / "steps.json").write_text(json.dumps(steps))
        agent.enter(f"Take step {len(steps)}.")
        agent.wait_until(lambda: len(world.results()) == len(steps))
        agent.wait_until(lambda: "done" in agent.screen().split(f"Take step {len(steps)}.")[-1])
        return world.results()[-1]

    for command, rule, took_effect in [
        ("tracker list", "allow tracker list", (world.workspace / "tracked").exists),
        ("python3 fetch.py", f"grant connect {FAR_HOST}:{PORT}",
         lambda: "/reached" in world.requests()),
        ("python3 store.py", "grant write ~/notes", (world.home / "notes/today").exists),
    ]:
        assert "The user can run `shimgate allow`" in ask_for(command) and not took_effect()
        person.enter("shimgate allow --last")
        person.wait_for("Save it?")
        assert rule in person.screen()
        person.enter("yes")
        person.wait_for("Saved in")
        person.tmux("send-keys", "-t", "person", "C-l")
        person.wait_until(lambda: "Save" not in person.screen())
        assert "shimgate:" not in ask_for(command) and took_effect()
    # Claude Code would make itself the desktop's handler for its links, which stays refused.
    assert not [record["argv"] for record in world.refusals()
                if "call" not in record and "xdg-mime" not in str(record["argv"])]
    assert not [record for record in world.records() if "github.com" in str(record["argv"])]
    assert [record["type"] for record in world.records()].count("start") == 1
