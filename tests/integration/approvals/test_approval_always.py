"""allow-always: which rule is saved, where, and what it then covers."""
import os
import shlex
from pathlib import Path

import pytest

from approving import POLICY, Approver, finish

GIT = 'ask git init\nask git init\n    with --bare\ndeny git init\n    with --shared\n'


def test_it_holds_in_the_running_agent_and_in_the_next(user_scene):
    scene = user_scene
    scene.policy(GIT + "ask git status\n")
    approver, run = scene.approver(), scene.session()
    run("git init -q a")
    request = approver.answer("allow-always")
    assert request["always"] == ["allow git init\n    approved\n"] and run.wait() == 0
    assert scene.policy_file.read_text().endswith(request["always"][0])
    approver.stop()
    assert run("git init -q b; x=git; $x init -q c").wait() == 0
    assert scene.box.decisions()[-1]["rule"] == f"{scene.policy_file}:9"
    assert finish(scene.bash("git init -q d"))[0] == 0
    for text in ["git status", "git init --bare e", "git init --shared f"]:
        assert run(text).wait() == finish(scene.bash(text))[0] == 126
    assert scene.made() == ["a", "b", "c", "d"]
    assert scene.records("answer")[0]["answer"] == "allow-always"
    assert "policy:9" not in scene.box.bare(scene.box.shimgate, "lint").stdout


@pytest.mark.parametrize("setting", ["isolate-all", "hide ~"])
def test_it_holds_where_the_policy_cannot_be_read(scene, setting):
    scene.policy(POLICY + setting)
    approver = scene.approver()
    agent = scene.bash("""python3 -c 'import os; os.system("touch a; touch a")'""")
    approver.answer("allow-always")
    assert finish(agent) == (0, "") and scene.made() == ["a"] and scene.questions() == 1


def test_a_saved_rule_needs_both_the_policy_and_the_approver(scene):
    scene.policy(GIT)
    approver, run = scene.approver(), scene.session()
    run("git init -q a")
    approver.answer("allow-always")
    assert run.wait() == 0
    approver.stop()
    scene.policy(
        GIT + "\nallow touch\n    approved\nallow git init --bare b\n    exactly\n    approved\n")
    assert [run(text).wait()
            for text in ["git init b", "git init --bare b", "touch b"]] == [126] * 3
    assert scene.made() == ["a"]


@pytest.mark.parametrize("policy, text, rules", [
    ("", "git push origin main", ["git push"]),
    ("", "git push $remote && git fetch; git push", ["git push", "git fetch"]),
    ("", "git stash list", ["git stash list"]),
    ("", "git remote -v", ["git remote -v exactly"]),
    ("ask git", "git push origin", ["git push"]),
    ("ask git remote add", "git remote add a b", ["git remote add"]),
    ("ask git push\n with --force", "git push --force origin", ["git push --force origin exactly"]),
    ("", "git", ["git exactly"]),
    ("", "git -c a=b log", ["git -c a=b log exactly"]),
    ("", "git config a b", ["git config a b exactly"]),
    ("ask-always\nallow rm", "rm -r build", ["rm -r build exactly"]),
    ("", "touch 'a *' '{b,c}' '~' '#'", ["touch 'a *' '{b,c}' '~' '#' exactly"]),
    ("", "python3 build.py", ["python3 build.py exactly"]),
    ("", "python3", []),
    ("", "python3 -u - x", []),
    ("", "python3 /dev/stdin x", []),
    ("ask bash", "bash", []),
    ("", "rm $x", []),
    ("ask sh\n fed-by cat\nallow cat", "cat x | sh -s y", []),
])
def test_the_proposal_is_narrow(scene, policy, text, rules):
    scene.policy("on-miss ask\n" + policy)
    approver, agent = scene.approver(), scene.bash(text)
    request = approver.answer("deny")
    assert [" ".join(rule.split()[1:-1]) for rule in request["always"]] == rules
    assert bool(request["once_only"]) == (not rules) and finish(agent)[0] == 126


@pytest.mark.parametrize("word", [
    "a b", "*", "{x,y}", "a,b", "~", "$HOME", "#", "a\nallow rm", "\\", "'\"", "\x1b[0m", "“a”",
    "\udcff"
])
def test_odd_words_are_saved_as_themselves(scene, word):
    approver, command = scene.approver(), f"touch -c {shlex.quote(word)}"
    agent = scene.bash(command)
    assert "saved" in approver.answer("allow-always")["outcome"] and finish(agent)[0] == 0
    verdicts = [
        scene.box.check("-c", text)["verdict"]
        for text in [command, command + " x", "touch -c x", "rm"]
    ]
    assert verdicts == ["allow", "ask", "ask", "deny"]


def test_a_script_is_saved_by_its_path(scene):
    scene.policy("on-miss ask\n")
    job = scene.box.write("job", "#!/usr/bin/env python3\n", 0o755)
    approver, run = scene.approver(), scene.session()
    run("./job")
    assert approver.answer("allow-always")["always"][0].startswith(
        f"allow {job}\n") and run.wait() == 0
    approver.stop()
    assert run("./job").wait() == finish(scene.bash("./job"))[0] == 0
    assert run("python3 job").wait() == 126


@pytest.mark.parametrize(
    "text", [b"# mine\r\nask touch # why\r\n", b"\xef\xbb\xbfask touch", b"ask touch # end"])
def test_the_file_keeps_its_text_mode_and_line_endings(scene, text):
    real = scene.box.outside / "policy"
    real.write_bytes(text)
    real.chmod(0o640)
    scene.policy_file.unlink()
    scene.policy_file.symlink_to(real)
    approver, run, before = scene.approver(), scene.session(), real.stat()
    run("touch a")
    approver.answer("allow-always")
    assert run.wait() == 0
    approver.stop()
    saved = real.read_bytes()
    assert saved.startswith(text) and saved.count(b"\r\n") == (saved.count(b"\n")
                                                               if b"\r" in text else 0)
    assert real.stat().st_mode == before.st_mode and real.stat().st_ino != before.st_ino
    assert scene.policy_file.is_symlink() and os.listdir(real.parent) == ["policy"]
    assert run("touch a").wait() == finish(scene.bash("touch a"))[0] == 0


def test_a_policy_that_cannot_be_saved_is_left_alone(scene):
    approver, run = scene.approver(), scene.session()
    run("touch a")
    request = approver.request()
    scene.policy("ask touch\nhalf an edit\n")
    assert f"once only: cannot save in {scene.policy_file}" in approver.reply(
        request, "allow-always")
    assert run.wait() == 0 and scene.policy_file.read_text() == "ask touch\nhalf an edit\n"
    assert scene.records("answer")[0]["answer"] == "allow-once"


def under_system_policy(scene, policy, text):
    """Runs shell text with an /etc/shimgate/policy of its own, which is read-only."""
    if os.geteuid() != 0:
        pytest.skip("needs a mount namespace")
    box = scene.box
    box.write(box.outside / "etc/shimgate/policy", policy)
    mount = f"mount -t overlay -o lowerdir={box.outside}/etc:/etc none /etc"
    del box.env["SHIMGATE_POLICY"]
    enter = ["unshare", "--mount", "sh", "-ec", mount + '; exec "$@"', "-"]
    approver = Approver(scene.start(*enter, box.shimgate, "approve", "--json", stdin=-1))
    return approver, scene.start(*enter, "env", f"LD_PRELOAD={box.library}", "bash", "-c", text)


def test_a_user_with_no_policy_gets_one_that_includes_what_applied(scene):
    approver, agent = under_system_policy(scene, "ask touch\n", "touch a; x=touch; $x a")
    saved = Path(approver.answer("allow-always")["policy"])
    assert finish(agent) == (0, "") and saved == scene.box.home / ".config/shimgate/policy"
    assert saved.read_text().startswith("include /etc/shimgate/policy\n")


def test_a_locked_policy_is_never_changed(scene):
    box = scene.box
    policy = f"locked\nagent bash\nlog file {box.ring}\nworkspace {box.workspace}\nask touch\n"
    approver, agent = under_system_policy(scene, policy, "touch a; x=touch; $x a")
    request = approver.answer("allow-always")
    assert "allowed once only: the policy is locked" in request["outcome"]
    assert request["always"] == [] and request["policy"] is None
    approver.answer("deny")
    assert finish(agent)[0] != 0 and scene.made() == ["a"]
    assert not (box.home / ".config").exists()


def test_under_a_preset_the_rule_is_the_workspaces(scene):
    box = scene.box
    del box.env["SHIMGATE_POLICY"]
    assert box.bare("git", "init", "-q").returncode == 0
    question = ["--policy", "@strict", "--", "git", "push"]
    assert box.check(*question)["verdict"] == "ask"
    approver = scene.approver()
    agent = scene.start(box.shimgate, "run", "--policy", "@strict", "--", "bash", "-c",
                        "git push; x=git; $x push")
    saved = Path(approver.answer("allow-always")["policy"])
    assert finish(agent)[0] == 128 and scene.questions() == 1
    assert saved.parent.name == "workspaces" and "include" not in saved.read_text()
    assert not (box.home / ".config/shimgate/policy").exists()
    assert box.check(*question)["verdict"] == "allow"
