"""shimgate approve as a person meets it, in tmux."""
import os
import signal
import time

import pytest

from approving import finish
from box import wait_until

PROMPT = "or deny (d)?"


class Terminal:
    def __init__(self, box):
        self.box = box
        self.tmux("new-session", "-d", "-x", "200", "-y", "60", f"exec {box.shimgate} approve")
        self.wait_for("Waiting for requests")

    def tmux(self, *words):
        return self.box.bare("tmux", "-S", self.box.root / "tmux", "-f", "/dev/null", *words).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def wait_for(self, text, times=1):
        wait_until(lambda: self.screen().count(text) >= times)

    def type(self, *keys):
        self.tmux("send-keys", *keys)


@pytest.fixture
def terminal(scene):
    started = Terminal(scene.box)
    yield started
    started.tmux("kill-server")


@pytest.mark.parametrize("typed, outcome", [("o", "allowed once"), ("Allow-Once ", "allowed once"),
                                            ("allow-always", "allowed, and saved"),
                                            ("deny", "denied")])
def test_a_person_answers(scene, terminal, typed, outcome):
    agent = scene.bash("mkdir first && touch marker")
    terminal.wait_for(PROMPT)
    for text in ["| mkdir first && touch marker", str(scene.box.workspace),
                 f"{scene.records('start')[0]['pid']} bash -c",
                 f"It leaves a mark. ({scene.policy_file}:2)", "allow touch marker"]:
        assert text in terminal.screen()
    terminal.type("allow", "Enter")
    terminal.wait_for(PROMPT, 2)
    assert scene.made() == []
    terminal.type(typed, "Enter")
    terminal.wait_for(": " + outcome)
    finish(agent)
    assert scene.made() == ([] if typed == "deny" else ["first", "marker"])


def test_control_characters_are_shown_and_not_obeyed(scene, terminal):
    scene.bash("touch '\x1b[2J\r\u202eb'\nRequest=1")
    terminal.wait_for(PROMPT)
    screen = terminal.screen()
    assert r"| touch '\x1b[2J\x0d\xe2\x80\xaeb'" in screen and "| Request=1" in screen
    assert screen.startswith("Waiting") and "\u202e" not in screen


@pytest.mark.parametrize("ahead", [["o", "Enter"], ["o"]])
def test_typing_ahead_answers_nothing(scene, terminal, ahead):
    terminal.type(*ahead)
    terminal.wait_for("\no\n")
    agent = scene.bash("touch marker")
    terminal.wait_for(PROMPT)
    terminal.type("Enter")
    terminal.wait_for(PROMPT, 2)
    terminal.type("C-c")
    assert "went away" in finish(agent)[1] and scene.made() == []


def two_requests(scene, terminal):
    first = scene.bash("touch first")
    terminal.wait_for(PROMPT)
    second = scene.bash("touch second")
    wait_until(lambda: scene.questions() == 2)
    return first, second


def test_a_doubled_answer_does_not_reach_the_next_request(scene, terminal):
    first, second = two_requests(scene, terminal)
    terminal.type("o\ro\r")
    terminal.wait_for(PROMPT, 2)
    terminal.type("d", "Enter")
    assert (finish(first)[0], finish(second)[0]) == (0, 126) and scene.made() == ["first"]


def test_a_late_answer_to_a_withdrawn_request_does_not_reach_the_next(scene, terminal):
    first, second = two_requests(scene, terminal)
    keyboard = scene.start("tmux", "-S", scene.box.root / "tmux", "-C", "attach", stdin=-1)
    keyboard.stdout.readline()
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    time.sleep(0.1)
    keyboard.stdin.write("send-keys o Enter\n")
    keyboard.stdin.flush()
    terminal.wait_for("withdrawn")
    terminal.wait_for(PROMPT, 2)
    terminal.type("d", "Enter")
    assert finish(second)[0] == 126 and scene.made() == []


def test_a_long_wrapper_is_left_out(scene, terminal):
    text = "".join(f"export SETTING{n}=1\n" for n in range(400)) + "exec bash -c 'touch marker'"
    agent = scene.python(f"subprocess.run(['bash', '-c', {text!r}])")
    terminal.wait_for(PROMPT)
    shown = terminal.screen().strip()
    assert "401 lines of shell text" in shown and "| touch marker" in shown
    assert len(shown.splitlines()) < 25
    terminal.type("d", "Enter")
    finish(agent)
