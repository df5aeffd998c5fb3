"""Who may approve, and for whom."""
import os
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from approving import Approver, Scene, finish
from box import ORDINARY_UID, Box

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
APPROVED = 10

# Says yes to one question, in the approver's own format.
YES_MAN = f"""\
import ctypes, os, socket, struct, sys
os.makedirs(sys.argv[1], exist_ok=True)
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1] + "/approver")
os.chmod(sys.argv[1] + "/approver", 0o666)
server.listen()
if "hidden" in sys.argv:
    ctypes.CDLL(None).prctl(4, 0)
print("ready", flush=True)
asker = server.accept()[0]
if asker.recv(1 << 16):
    asker.send(struct.pack("QQ16s", {APPROVED}, 0, b"1"))
"""


@pytest.mark.parametrize("guarded", [False, True])
def test_a_guarded_listener_is_not_believed(user_scene, guarded):
    scene = user_scene
    start = scene.agent if guarded else scene.start
    start("/usr/bin/python3", "-c", YES_MAN, f"{scene.box.ring}.d").stdout.readline()
    errors = finish(scene.bash("x=touch; $x marker"))[1]
    assert ("is itself guarded" in errors, scene.box.marker.exists()) == (guarded, not guarded)


def test_a_listener_that_descends_from_the_agent_is_not_believed(user_scene):
    scene = user_scene
    script = scene.box.write(scene.box.outside / "yes.py", YES_MAN)
    agent = scene.bash(f"python3 {script} {scene.box.ring}.d hidden |"
                       "{ read ready; python3 -c 'import os; os.system(\"touch marker\")'; }")
    assert "is itself guarded" in finish(agent)[1] and scene.made() == []


def test_under_the_supervisor_a_listener_cannot_leave_the_agents_tree(user_scene):
    scene = user_scene
    script = scene.box.write(scene.box.outside / "yes.py", YES_MAN)
    agent = scene.run("bash", "-c", f"(python3 {script} {scene.box.ring}.d hidden &) |"
                      "{ read ready; x=touch; $x marker; }")
    assert "is itself guarded" in finish(agent)[1] and scene.made() == []


@needs_root
def test_another_users_listener_is_not_believed(scene):
    scene.box.ring.parent.chmod(0o777)
    scene.start("/usr/bin/python3", "-c", YES_MAN, f"{scene.box.ring}.d",
                user=ORDINARY_UID).stdout.readline()
    assert "belongs to another user" in finish(scene.bash("touch marker"))[1] and scene.made() == []


@pytest.mark.parametrize("prefix", ["", "env -i"])
def test_the_approver_does_not_start_under_the_guard(scene, prefix):
    scene.policy("mode full")
    status, errors = finish(
        scene.bash(f"{prefix} {scene.box.shimgate} approve --json --log {scene.box.ring}; exit"))
    assert status == 2 and "a guarded process cannot approve" in errors


def test_the_danger_preset_denies_the_approver(scene):
    scene.policy("mode full\ninclude @danger")
    assert scene.box.check("--", scene.box.shimgate, "approve")["reason"] == "denied"
    assert scene.box.check("--", scene.box.shimgate, "lint")["verdict"] == "allow"


def test_a_shell_cannot_touch_the_socket(scene):
    scene.policy("mode full")
    scene.approver()
    assert "[protected]" in finish(scene.bash(f"rm {scene.box.ring}.d/approver"))[1]
    assert Path(f"{scene.box.ring}.d/approver").is_socket()


def test_a_second_approver_does_not_take_over(scene):
    first = scene.approver()
    second = scene.box.bare(scene.box.shimgate, "approve", "--json")
    assert second.returncode == 2 and "another approver is already running" in second.stderr
    agent = scene.bash("touch marker")
    first.answer("allow-once")
    assert finish(agent)[0] == 0


def test_an_approver_notices_the_loss_of_its_socket(scene):
    approver = scene.approver()
    os.unlink(f"{scene.box.ring}.d/approver")
    assert "removed or replaced" in approver.note() and approver.process.wait() == 1


def test_answers_are_not_read_from_a_pipe_without_json(scene):
    result = scene.box.bare(scene.box.shimgate, "approve", input="allow-once\n")
    assert result.returncode == 2 and "needs a terminal" in result.stderr


@pytest.mark.parametrize("junk", [b"\xff" * 4, b"\0" * 4, struct.pack("I", 9) + b"=1\0=2\0=ff",
                                  b'{"id": "1", "answer": "allow-once"}\n'])
def test_the_socket_takes_nothing_but_questions(scene, junk):
    approver, agent = scene.approver(), scene.bash("touch marker")
    request = approver.request()
    with socket.socket(socket.AF_UNIX) as silent, socket.socket(socket.AF_UNIX) as stranger:
        silent.connect(f"{scene.box.ring}.d/approver")
        stranger.connect(f"{scene.box.ring}.d/approver")
        stranger.send(junk.replace(b'"1"', f'"{request["id"]}"'.encode()))
        assert f"unreadable request from pid {os.getpid()}" in approver.note()
        approver.reply(request, "deny")
    assert finish(agent)[0] == 126 and scene.made() == []


@needs_root
@pytest.mark.parametrize("namespaces",
                         [[], ["--pid", "--fork", "--mount-proc", "--net"], ["--pid", "--fork"]])
def test_root_approves_for_another_user(box, namespaces):
    (box.root / "theirs").mkdir(mode=0o755)
    theirs = Box(box.root / "theirs", box.library.parent, ORDINARY_UID)
    with Scene(theirs) as scene:
        approver = Approver(
            scene.start_as_root(box.shimgate, "approve", "--json", stdin=subprocess.PIPE))
        agent = scene.start_as_root(
            "unshare", *namespaces, "setpriv", f"--reuid={ORDINARY_UID}", f"--regid={ORDINARY_UID}",
            "--clear-groups", "env", f"LD_PRELOAD={box.library}", "bash", "-c",
            "touch a; touch $0; x=touch; $x a", "b")
        request = approver.answer("allow-always")
        assert finish(agent) == (0, "") and scene.made() == ["a", "b"]
        assert request["uid"] == ORDINARY_UID and os.getpid() in [
            each["pid"] for each in request["ancestry"]
        ]
        [start], [answer] = scene.records("start"), scene.records("answer")
        assert (answer["user"], answer["uid"], answer["pid"]) == ("root", ORDINARY_UID,
                                                                  start["pid"])
        assert {path.lstat().st_uid for path in theirs.root.glob("*/**/*")} == {ORDINARY_UID}
