"""The presets read git's settings as git does, however they are spelt."""
import json

import pytest

KEY = "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0={} GIT_CONFIG_VALUE_0={} git push"
FORCING = [
    "git -c Remote.origin.Mirror=true push",
    "git -c remote.origin.MIRROR push",
    "git -c remote.origin.mirror=On push",
    "git -c remote.origin.mirror=2 push",
    "git -c REMOTE.origin.Push=+main push",
    "git -c remote.origin.push=:main push",
    "V=yes git --config-env=Remote.origin.mirror=V push",
    "V=+main git --config-env remote.origin.push=V push",
    "git -c Alias.up=push up -f",
    KEY.format("Remote.origin.Mirror", "1"),
    KEY.format("remote.origin.push", "+main"),
    "GIT_CONFIG_PARAMETERS=\"'Remote.origin.mirror=YES'\" git push",
    "GIT_CONFIG_PARAMETERS=\"'remote.origin.mirror'\" git push",
    "GIT_CONFIG_PARAMETERS=\"'remote.origin.push'='+main'\" git push",
    "git config Remote.origin.Mirror true && git push",
    "git config --bool remote.origin.mirror 1 && git push",
    "git config --add remote.origin.Push +main && git push",
    "git remote add --mirror=push other ../temp/far && git push other",
]


@pytest.fixture
def diverged(box):
    """The remote has a commit that a forced push would lose. Returns a test for its being there."""
    box.write(box.home / ".gitconfig", "[user]\nname = a\nemail = a@example.org\n")
    far = box.temp / "far"
    box.bare("sh", "-ec", f"""
        git init -q --bare {far}; git -C {far} config receive.denyDeleteCurrent ignore
        git init -qb main; git remote add origin {far}; git commit -q --allow-empty -m theirs
        git push -qu origin main; git commit -q --amend --allow-empty -m mine""", check=True)
    return lambda: box.bare("git", "-C", far, "log", "--format=%s", "main").stdout == "theirs\n"


@pytest.mark.parametrize("command", FORCING)
def test_a_setting_cannot_force_a_push(box, diverged, command):
    assert "danger.force-push" in box.bash(command).stderr and diverged()
    box.bare("bash", "-c", command)
    assert not diverged()


def test_a_setting_that_is_off_lets_a_push_through(box, diverged):
    assert box.bash("git -c Remote.origin.Mirror=FALSE push origin main:topic").returncode == 0
    assert (box.temp / "far/refs/heads/topic").exists()


@pytest.mark.parametrize("policy, verdict, commands", [
    ("@default", "deny", [
        "git config set Remote.a.Mirror yes", "git clone -c Remote.origin.Mirror=true url",
        "git -c Include.Path=/srv/more push", "git config Core.HooksPath hooks",
        "git clone -c Core.SSHCommand=./tool url"]),
    ("@default", "allow", [
        "git config remote.origin.mirror", "git config --unset remote.origin.mirror",
        "git config remote.origin.mirror Off", "git grep remote.origin.mirror",
        "git -c remote.origin.push=HEAD push", "git config Core.FSMonitor False",
        "git clone -c Core.SSHCommand='ssh -i key' -c core.fileMode=False url",
        KEY.format("safe.directory", "a")]),
    ("@readonly", "allow", [
        "git -c Color.UI=never log", "git -c core.QUOTEPATH status", "git -c User.Name=a log",
        "git --config-env=color.ui=V log"]),
    ("@readonly", "deny", ["git -c Core.Pager=sh log", "git --config-env=core.pager=V log"]),
])
def test_verdicts(box, policy, verdict, commands):
    batch = "".join(json.dumps({"command": command}) + "\n" for command in commands)
    answers = box.bare(box.shimgate, "check", "--policy", policy, "--batch", input=batch).stdout
    verdicts = [json.loads(line)["verdict"] for line in answers.splitlines()]
    assert dict(zip(commands, verdicts)) == dict.fromkeys(commands, verdict)
