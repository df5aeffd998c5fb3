"""A terminal in a world's own tmux server, and an agent that a person uses there."""
import json
import shlex
import time

from catalogue import AGENTS
from world import ROUTES

PATIENCE = 60


class Terminal:
    def __init__(self, world, name, *argv):
        self.world, self.name = world, name
        # The screen stays to be read after the command has ended.
        line = f"{shlex.join(argv)}; echo Exit status $?.; exec sleep infinity"
        # The server has the variables of the first terminal, and the policy may be newer.
        policy = [f"-e{key}={value}" for key, value in world.env.items() if "SHIMGATE" in key]
        self.tmux("new-session", "-d", "-s", name, "-x", "200", "-y", "50", *policy, line)

    def tmux(self, *words):
        return self.world.bare("tmux", *words, check=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J", "-t", self.name)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.screen()
            time.sleep(0.2)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.screen())

    def enter(self, line):
        """An agent takes an Enter that comes with the text for part of a paste."""
        self.tmux("send-keys", "-t", self.name, "-l", line)
        self.wait_for(line)
        time.sleep(0.2)
        self.tmux("send-keys", "-t", self.name, "Enter")


class Conversation(Terminal):
    """The world's agent, ready for a prompt."""

    def __init__(self, world, route, name=None):
        agent = AGENTS[world.agent]
        self.steps = []
        world.script([])
        world.answer_first_questions()
        super().__init__(world, name or route, *ROUTES[route], world.agent, *agent.at_terminal)
        self.wait_until(lambda: agent.ready in self.screen() or "Exit status" in self.screen())
        assert "Exit status" not in self.screen(), self.screen()

    def ask_for(self, *steps):
        """Has the model take these steps in one turn, and returns what it read."""
        self.steps += steps
        (self.world.model / "steps.json").write_text(json.dumps(self.steps))
        prompt = f"Take step {len(self.steps)}."
        self.enter(prompt)
        self.wait_until(lambda: len(self.world.results()) == len(self.steps))
        self.wait_until(lambda: "done" in self.screen().partition(prompt)[2])
        return self.world.results()[-len(steps):]

    def quit(self):
        self.enter("/exit" if self.world.agent == "claude" else "/quit")
        self.wait_for("Exit status 0.")
