"""What each answer, and each lack of one, does to a waiting command."""
import os
import signal
import sys
from pathlib import Path

import pytest

from approving import POLICY, finish
from box import ROOT, wait_until

HOSTS = {
    "shell text": ["bash", "-c", "touch marker"],
    "forked bash": ["bash", "-c", "x=touch; $x marker; exit"],
    "vforked dash": ["dash", "-c", "x=touch; $x marker; exit"],
    "subprocess": ["/usr/bin/python3", "-c",
                   "import subprocess; exit(subprocess.call(['touch', 'marker']) != 0)"],
    "posix_spawn": ["/usr/bin/python3", "-c", "import os; os.posix_spawnp('touch', "
                    "['touch', 'marker'], os.environ); exit(os.wait()[1] != 0)"],
}


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("answer", ["allow-once", "deny"])
def test_a_command_waits_for_its_answer(user_scene, host, answer):
    scene, allowed = user_scene, answer != "deny"
    approver, agent = scene.approver(), scene.agent(*HOSTS[host])
    request = approver.request()
    assert agent.poll() is None and scene.made() == []
    approver.reply(request, answer, user="ada")
    status, errors = finish(agent)
    assert (status == 0, scene.box.marker.exists()) == (allowed, allowed)
    assert ("the answer was no. It leaves a mark." in errors) != allowed
    question, reply, decision = scene.box.records()[-3:]
    assert [question["type"], reply["type"], decision["type"]] == ["question", "answer", "decision"]
    assert question["detail"] == reply["detail"] == decision["detail"] == request["id"]
    assert question["session"] == decision["session"] == request["session"]
    assert question["pid"] == decision["pid"] == request["pid"]
    assert reply["answer"] == answer and reply["user"].startswith("ada via ")
    assert (decision["verdict"], decision["reason"]) == (
        ("allow", "approved") if allowed else ("deny", "approval-denied"))
    assert scene.questions() == 1


def test_a_request_says_what_would_run(scene):
    approver = scene.approver()
    agent = scene.python("subprocess.call(['touch', 'a b', b'\\x1b[2J\\xff'])")
    request = approver.answer("deny")
    assert [os.fsencode(word) for word in request["argv"]] == [b"touch", b"a b", b"\x1b[2J\xff"]
    assert request["command"] == r"touch 'a b' $'\x1b[2J\xff'"
    assert request["path"] == "/usr/bin/touch" and request["cwd"] == str(scene.box.workspace)
    assert request["because"] == "It leaves a mark." and request["timeout"] == 60
    assert request["rule"] == f"{scene.policy_file}:2"
    asker, parent, _keeper, launcher = (each["pid"] for each in request["ancestry"][:4])
    assert (asker, launcher) == (request["pid"], agent.pid)
    assert parent == scene.records("start")[0]["pid"]


@pytest.mark.parametrize("policy, because",
                         [("on-miss ask", "No rule allows it."),
                          ("allow touch\nask-always", "The policy says ask-always.")])
def test_settings_ask_too(scene, policy, because):
    scene.policy(policy)
    approver, agent = scene.approver(), scene.bash("touch marker")
    assert approver.answer("allow-once")["because"] == because
    assert finish(agent)[0] == 0 and scene.made() == ["marker"]


@pytest.mark.parametrize("clause", ["isolate", "limit time 60"])
@pytest.mark.parametrize("start", ["agent", "run"])
def test_a_command_that_starts_through_a_helper_asks_once(scene, clause, start):
    scene.policy(POLICY + clause)
    approver, agent = scene.approver(), getattr(scene, start)(*HOSTS["subprocess"])
    approver.answer("allow-once")
    assert finish(agent) == (0, "") and scene.made() == ["marker"] and scene.questions() == 1


def test_with_no_approver_the_refusal_is_immediate(scene):
    scene.policy(POLICY + "    approval-timeout 1h")
    status, errors = finish(scene.bash("touch marker"))
    assert status == 126 and "no approver is running" in errors and scene.made() == []
    [question], [refusal] = scene.records("question"), scene.box.refusals()
    assert (refusal["verdict"], refusal["reason"]) == ("deny", "no-approver")
    assert refusal["detail"] == question["detail"]


def test_audit_mode_asks_nobody(scene):
    scene.policy(POLICY + "    mode audit")
    scene.approver()
    assert finish(scene.bash("touch marker"))[0] == 0
    assert [each["verdict"] for each in scene.box.refusals()] == ["ask"] and not scene.questions()


def test_no_answer_in_time(scene):
    scene.policy(POLICY + "    approval-timeout 1")
    approver = scene.approver()
    status, errors = finish(scene.bash("touch marker"))
    assert status == 126 and "no answer came in time" in errors
    assert "no answer came in time" in approver.note()
    assert "no request" in approver.reply(approver.request(), "allow-once")
    assert scene.made() == [] and scene.box.reasons() == ["approval-timeout"]
    assert [each["reason"] for each in scene.records("answer")] == ["approval-timeout"]


@pytest.mark.parametrize("end", ["kill", "terminate", "end of input"])
def test_an_approver_that_goes_away(scene, end):
    approver, agent = scene.approver(), scene.bash("touch marker")
    approver.request()
    approver.process.stdin.close() if " " in end else getattr(approver.process, end)()
    assert "the approver went away" in finish(agent)[1]
    approver.process.wait()
    assert "no approver is running" in finish(scene.bash("touch marker"))[1]
    assert scene.made() == [] and scene.box.reasons() == ["approver-died", "no-approver"]
    approver, agent = scene.approver(), scene.bash("touch marker")
    approver.answer("allow-once")
    assert finish(agent)[0] == 0


def test_requests_wait_together_and_stall_nothing_else(scene):
    approver = scene.approver()
    agent = scene.bash("x=touch; for n in 1 2 3 4; do $x $n & done; mkdir other; wait")
    requests = {request["argv"][1]: request for request in (approver.request() for _ in range(4))}
    wait_until(lambda: scene.made() == ["other"])
    approver.reply(requests["3"], "allow-once")
    wait_until(lambda: scene.made() == ["3", "other"])
    for name, answer in [("1", "deny"), ("4", "allow-once"), ("2", "deny")]:
        approver.reply(requests[name], answer)
    finish(agent)
    assert scene.made() == ["3", "4", "other"]


def test_other_threads_go_on_while_one_waits(scene):
    approver = scene.approver()
    agent = scene.python("import threading\n"
                         "threading.Thread(target=os.system, args=['touch marker']).start()\n"
                         "input(); os.system('mkdir other')", stdin=-1)
    request = approver.request()
    agent.stdin.write("\n")
    agent.stdin.flush()
    wait_until(lambda: scene.made() == ["other"])
    approver.reply(request, "allow-once")
    assert finish(agent)[0] == 0 and scene.made() == ["marker", "other"]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_waiting_command_can_be_interrupted(scene, host, number):
    approver = scene.approver()
    agent = scene.agent(*HOSTS[host],
                        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    request = approver.request()
    os.killpg(agent.pid, number)
    assert finish(agent)[0] != 0 and "withdrawn" in approver.note()
    assert "no request" in approver.reply(request, "allow-once") and scene.made() == []
    assert [each["reason"] for each in scene.records("answer")] == ["approval-withdrawn"]


@pytest.mark.parametrize("number, goes_on", [(signal.SIGTERM, False), (signal.SIGUSR1, True)])
def test_a_caught_signal_ends_the_wait_only_if_it_is_an_interrupt(scene, number, goes_on):
    approver = scene.approver()
    agent = scene.python(
        f"import signal; signal.signal({int(number)}, lambda *_: sys.exit('caught'))\n"
        "try: os.execv('/usr/bin/touch', ['touch', 'marker'])\n"
        "except PermissionError: signal.pthread_sigmask(signal.SIG_BLOCK, [])")
    request = approver.request()
    agent.send_signal(number)
    if goes_on:
        approver.reply(request, "allow-once")
    errors = finish(agent)[1]
    assert scene.box.marker.exists() == goes_on
    assert ("interrupted while it waited" in errors and "caught" in errors) != goes_on


def test_a_file_that_changes_during_the_wait_is_refused(scene):
    scene.policy("on-miss ask\nallow touch")
    scene.box.write("job", "#!/bin/sh\n", 0o755)
    approver, agent = scene.approver(), scene.python("subprocess.call(['./job'])")
    request = approver.request()
    scene.box.write("other", "#!/bin/sh\ntouch marker\n", 0o755).rename(scene.box.workspace / "job")
    approver.reply(request, "allow-once")
    assert "[changed]" in finish(agent)[1] and scene.made() == ["job"]


@pytest.mark.parametrize(
    "line, complaint",
    [("allow-once", "not JSON"), ("[]", '"id"'), ('{"id": "ID"}', '"answer"'),
     ('{"id": "ID", "answer": "yes"}', '"answer"'),
     ('{"id": "x", "answer": "deny"}', "no request x"),
     ('{"id": "ID", "answer": "deny", "answer": "allow-once"}', "duplicate"),
     ('{"id": "ID", "answer": "allow-once", "user": 1}', '"user"'),
     pytest.param(" " * 200000 + '{"id": "ID", "answer": "allow-once"}', "more than", id="long")])
def test_a_bad_answer_leaves_the_request_waiting(scene, line, complaint):
    approver, agent = scene.approver(), scene.bash("touch marker")
    request = approver.request()
    approver.send(line.replace("ID", request["id"]))
    assert complaint in approver.note()
    assert "denied" in approver.reply(request, "deny")
    assert finish(agent)[0] == 126 and scene.made() == []


def test_a_very_long_command_arrives_whole(scene):
    approver = scene.approver()
    agent = scene.python("subprocess.call(['touch', '-c'] + ['x' * 100] * 10000)")
    assert approver.answer("allow-once")["argv"][2:] == ["x" * 100] * 10000
    assert finish(agent) == (0, "")


def test_a_ring_path_too_long_for_a_socket_address(user_scene):
    box = user_scene.box
    box.env["SHIMGATE_LOG"] = ring = box.ring.parent / ("long" * 40) / "ring"
    approver = user_scene.approver("--log", ring, env={"SHIMGATE_LOG": None})
    agent = user_scene.bash("touch marker")
    approver.answer("allow-once")
    assert finish(agent)[0] == 0 and box.marker.exists()


@pytest.mark.parametrize("name, status", [("yes", 0), ("no", 126)])
def test_the_example_approver(scene, name, status):
    example = scene.start(sys.executable, ROOT / "examples" / "approver.py", "--shimgate",
                          scene.box.shimgate, "--", "grep", "-q", "touch yes")
    wait_until(Path(f"{scene.box.ring}.d/approver").exists)
    assert finish(scene.bash(f"touch {name}"))[0] == status
    assert scene.made() == ([] if status else [name]) and example.poll() is None
