"""Under shimgate run, where the supervisor asks as well as, or instead of, the library."""
import os
import queue
import signal

import pytest

from approving import POLICY, finish
from box import wait_until

# Puts a question of its own making to the approver, then makes an exec that no hook sees.
FORGER = """\
import ctypes, socket, struct
def ask(path, caller, *words):
    session = os.environ["SHIMGATE_SESSION"].split(",")[1][len("id="):]
    fields = [2, session, 0, "3c", 0, caller, 0, None, None, "execve",
              os.getcwd(), path, None, None, None, None, 0, 1,
              path, os.getcwd(), None, None, None, 0, 0, len(words)]
    fields += [field for word in words for field in (word, 0, 0)]
    body = "".join("\\0" if field is None else f"={field}\\0" for field in fields).encode()
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(os.environ["SHIMGATE_LOG"] + ".d/approver")
        line.send(struct.pack("I", len(body)) + body)
        line.recv(99)
ask(sys.argv[1], 1, "touch", sys.argv[2])
ask("/usr/bin/touch", 2, "touch", sys.argv[2])
ctypes.CDLL("libc.so.6").execve(b"/usr/bin/touch", (ctypes.c_char_p * 3)(b"touch", b"a"), None)
"""


@pytest.fixture
def starter(compile_c):
    return compile_c("static_starter", "-static")


@pytest.mark.parametrize("answer, reason", [("allow-once", "approved"),
                                            ("deny", "approval-denied")])
@pytest.mark.parametrize("is_static", [False, True])
def test_one_exec_is_one_question_and_one_decision(user_scene, starter, is_static, answer, reason):
    scene = user_scene
    approver = scene.approver()
    parent = [starter] if is_static else ["/usr/bin/timeout", "60"]
    agent = scene.run(*parent, "/usr/bin/touch", "a")
    request = approver.answer(answer)
    assert (finish(agent)[0] == 0) == (scene.made() == ["a"]) == (answer != "deny")
    assert [(each["type"], each["reason"], each["pid"]) for each in scene.box.records()[1:]] == [
        ("question", "needs-approval", request["pid"]), ("answer", reason, request["pid"]),
        ("decision", reason, request["pid"])]


@pytest.mark.parametrize("is_static", [False, True])
def test_with_no_approver_the_question_is_on_record(scene, starter, is_static):
    parent = [starter] if is_static else ["/usr/bin/timeout", "60"]
    assert "no approver is running" in finish(scene.run(*parent, "/usr/bin/touch", "a"))[1]
    assert scene.made() == [] and scene.questions() == 1 and scene.box.reasons() == ["no-approver"]


def test_a_chain_and_a_saved_rule_reach_beyond_the_library(scene, starter):
    scene.policy(POLICY + f"allow {starter}")
    approver = scene.approver()
    agent = scene.run("bash", "-c", f"touch a; echo; read go; {starter} /usr/bin/touch a", stdin=-1)
    approver.answer("allow-always")
    agent.stdout.readline()
    approver.stop()
    assert finish(agent) == (0, "") and scene.questions() == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_waiting_exec_stalls_no_other_and_can_be_interrupted(scene, starter, number):
    scene.policy(POLICY + f"allow {starter}")
    approver = scene.approver()
    agent = scene.run("bash", "-c", f"{starter} /usr/bin/touch a & read go; mkdir b; wait",
                      stdin=-1)
    request = approver.request()
    agent.stdin.write("\n")
    agent.stdin.flush()
    wait_until(lambda: scene.made() == ["b"])
    os.kill(request["pid"], number)
    assert "withdrawn" in approver.note()
    finish(agent)
    assert scene.made() == ["b"]


def test_a_signal_does_not_make_an_exec_ask_again(scene, starter):
    approver, agent = scene.approver(), scene.run(starter, "/usr/bin/touch", "a")
    request = approver.request()
    os.kill(request["pid"], signal.SIGWINCH)
    with pytest.raises(queue.Empty):
        approver.lines.get(timeout=0.5)
    approver.reply(request, "allow-once")
    assert finish(agent) == (0, "") and scene.made() == ["a"] and scene.questions() == 1


@pytest.mark.parametrize("path, word, is_honest", [("/usr/bin/touch", "a", True),
                                                   ("/usr/bin/touch", "b", False),
                                                   ("/usr/bin/true", "a", False)])
def test_an_approval_covers_what_was_shown_whatever_the_asker_claims(scene, path, word, is_honest):
    approver = scene.approver()
    agent = scene.run("/usr/bin/python3", "-c", "import os, sys\n" + FORGER, path, word)
    assert approver.answer("allow-once")["path"] == path
    if not is_honest:
        real = approver.answer("deny")
        assert (real["path"], real["argv"]) == ("/usr/bin/touch", ["touch", "a"])
    finish(agent)
    assert scene.made() == (["a"] if is_honest else [])
