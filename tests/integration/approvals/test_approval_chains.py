"""A chain asks once, and its approval covers what was shown and nothing else."""
import pytest

from approving import POLICY, finish
from box import wait_until

MADE = ["a", "b"]


@pytest.mark.parametrize("text", [
    "touch a && touch b",
    "touch a | touch b",
    "for n in a b; do touch $n; done",
    'n="a b"; touch $n',
    'd=.; touch "$d/a" $none b',
    "f() { touch \"$1\"; }; f a; f b",
    "timeout 60 env X=1 touch a b",
    "eval 'touch a'; eval \"touch b\"",
    "sh -c 'touch a; bash -c \"touch b\"'; :",
    "exec bash -c 'touch a; touch b'",
    "echo a b | xargs -n1 touch",
    "mkdir a b; touch *",
    "mkdir a b; find . -exec touch {} ';'",
    "mkdir a b; cd a && touch ../b",
    "(sleep 0.5; nohup touch a b) &",
])
@pytest.mark.parametrize("start", ["preload", "run"])
def test_a_chain_asks_once(scene, text, start):
    approver = scene.approver()
    text += "\nwait" if start == "run" and text.endswith("&") else ""
    agent = scene.bash(text) if start == "preload" else scene.run("bash", "-c", text)
    request = approver.request()
    assert request["command"].startswith(text) and scene.made() == []
    approver.reply(request, "allow-once")
    assert finish(agent) == (0, "") and scene.made() == MADE
    assert scene.questions() == 1


@pytest.mark.parametrize("shell", ["dash", "zsh", "ksh", "mksh"])
def test_other_shells(scene, shell):
    approver, agent = scene.approver(), scene.agent(shell, "-c", "touch a; touch b")
    assert [link["command"]
            for link in approver.answer("allow-once")["links"]] == ["touch a", "touch b"]
    assert finish(agent) == (0, "") and scene.made() == MADE


@pytest.mark.parametrize("start", ["agent", "run"])
def test_a_shell_that_the_library_cannot_enter(scene, compile_c, start):
    shell = scene.box.outside / "dash"
    shell.write_bytes(compile_c("static_starter", "-static").read_bytes())
    shell.chmod(0o755)
    scene.policy(POLICY + f"trust {scene.box.outside}\nallow dash")
    approver = scene.approver()
    program = f"import subprocess; subprocess.call(['{shell}', '-c', 'touch a'])"
    agent = getattr(scene, start)("/usr/bin/python3", "-c", program)
    assert approver.answer("allow-once")["command"] == "touch a"
    assert finish(agent) == (0, "") and scene.questions() == 1


def test_the_text_within_an_agents_wrapping_is_picked_out(scene):
    approver, agent = scene.approver(), scene.bash("set -e; eval 'mkdir a; touch b'; pwd")
    assert approver.answer("allow-once")["inner"] == "mkdir a; touch b"
    assert finish(agent)[0] == 0 and scene.records("question")[0]["argv"][2] == "mkdir a; touch b"


def test_the_approver_and_the_log_agree_on_the_models_command(scene):
    scene.policy("allow mkdir\nask touch\nwrapper between $'BEGIN\\n' $'\\n: END'\n")
    approver = scene.approver()
    agent = scene.python("subprocess.run(['bash', '-c', 'mkdir a; : BEGIN\\ntouch b\\n: END'])")
    assert approver.answer("allow-once")["inner"] == "touch b"
    assert finish(agent)[0] == 0 and scene.made() == ["a", "b"]
    assert {record["command"] for record in scene.box.records() if "command" in record} == {
        "touch b"}


def test_a_denied_chain_runs_nothing(scene):
    approver, agent = scene.approver(), scene.bash("mkdir a; touch b")
    approver.answer("deny")
    assert finish(agent)[0] == 126 and scene.made() == []


def test_a_chain_with_a_refusal_asks_nobody(scene):
    scene.approver()
    assert finish(scene.bash("touch a; rmdir b"))[0] == 126
    assert scene.made() == [] and not scene.questions()


@pytest.mark.parametrize("text, unshown", [
    ("touch a; x=touch; $x b", ["touch", "b"]),
    ("touch a; x=touch; $x a", ["touch", "a"]),
    ("false && touch a; mkdir d; y=cd; $y d; x=touch; $x a", ["touch", "a"]),
    ("n=-c; touch $n a", ["touch", "-c", "a"]),
    ('false && touch "a$n"; x=touch; $x b', ["touch", "b"]),
    ('false && touch "$n"; x=touch; $x a b', ["touch", "a", "b"]),
    ('false && touch "$n/a"; x=touch; $x ./b', ["touch", "./b"]),
    ("false && touch *.c; x=touch; $x ../b.c", ["touch", "../b.c"]),
    ("python3 -c 'import os; os.system(\"touch a\")'; false && touch a", ["touch", "a"]),
])
def test_what_was_not_shown_is_asked_about(scene, text, unshown):
    approver, agent = scene.approver(), scene.bash(text)
    assert approver.answer("allow-once")["command"] == text
    assert approver.answer("deny")["argv"] == unshown
    finish(agent)
    assert scene.box.reasons() == ["approval-denied"]


def test_another_file_of_the_same_name_is_asked_about(scene):
    other = scene.box.write(scene.box.outside / "touch", "#!/bin/sh\nmkdir a\n", 0o755)
    approver, agent = scene.approver(), scene.bash(f"false && touch a; x={other}; $x a")
    approver.answer("allow-once")
    assert approver.answer("deny")["path"] == str(other)
    assert finish(agent)[0] != 0 and scene.made() == []


def test_an_approval_ends_with_its_chain(scene):
    approver, run = scene.approver(), scene.session()
    run("false && touch a")
    approver.answer("allow-once")
    assert run.wait() == 1
    run("x=touch; $x a")
    approver.answer("deny")
    assert run.wait() != 0 and scene.made() == []


@pytest.mark.parametrize("body",
                         ["touch a; :", "exec touch a", "[ -e a ] || { mkdir a; ./job; }; :"])
def test_a_child_does_not_inherit_an_approval(scene, body):
    scene.policy(POLICY + "    ask job")
    scene.box.write("job", f"#!/bin/sh\n{body}\n", 0o755)
    approver, agent = scene.approver(), scene.bash("./job")
    approver.answer("allow-once")
    approver.answer("deny")
    finish(agent)
    assert scene.box.reasons() == ["approval-denied"]


@pytest.mark.parametrize("script", ['#!/bin/sh\nexec /usr/bin/touch "$@"\n',
                                    "#!/usr/bin/env python3\nopen('a', 'w')\n"])
@pytest.mark.parametrize("start", ["agent", "run"])
def test_an_approved_script_may_become_what_it_stands_for(scene, script, start):
    scene.policy("on-miss ask")
    shim = scene.box.write(scene.box.outside / "touch", script, 0o755)
    argv = ["/usr/bin/python3", "-c", f"import subprocess; subprocess.check_call(['{shim}', 'a'])"]
    approver = scene.approver()
    agent = getattr(scene, start)(*argv)
    approver.answer("allow-once")
    assert finish(agent) == (0, "") and scene.made() == ["a"] and scene.questions() == 1


def test_a_denial_holds_for_the_rest_of_the_search_path(scene):
    scene.box.write(scene.box.outside / "touch", "#!/bin/sh\n", 0o755)
    scene.box.env["PATH"] = f"{scene.box.outside}:/usr/bin"
    approver, agent = scene.approver(), scene.python("subprocess.call(['touch', 'a'])")
    approver.answer("deny")
    assert finish(agent)[0] != 0 and scene.made() == [] and scene.questions() == 1


def test_approving_a_shell_does_not_approve_what_it_runs(scene):
    scene.policy(POLICY + "    ask bash")
    approver = scene.approver()
    agent = scene.python("exit(subprocess.call(['bash', '-c', 'touch a']))")
    approver.answer("allow-once")
    approver.answer("deny")
    assert finish(agent)[0] == 126 and scene.made() == []


def test_a_closing_approver_sees_an_approved_chain_through(scene):
    approver = scene.approver()
    agent = scene.bash("read go; x=touch; $x other; touch a", stdin=-1)
    approver.answer("allow-once")
    approver.process.stdin.close()
    assert "closing once" in approver.note()
    assert "no approver is running" in finish(agent)[1] and scene.made() == ["a"]
    wait_until(lambda: approver.process.poll() == 0)
