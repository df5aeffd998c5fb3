"""No file that is read as a session starts can make it wait for good."""
import hashlib
import os
import socket

import pytest


def make_socket(path):
    with socket.socket(socket.AF_UNIX) as bound:
        bound.bind(str(path))


def run(box, *options, **more):
    return box.bare(box.shimgate, "run", *options, "--", "bash", "-c", "touch marker", timeout=30,
                    **more)


def pipe_at(box, name):
    digest = hashlib.blake2s(bytes(box.workspace)).hexdigest()[:32]
    name = name.replace("RULES", f"~/.config/shimgate/workspaces/workspace-{digest}")
    path = box.workspace / name.replace("~", str(box.home))
    path.parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(path)
    return path


@pytest.mark.parametrize("is_included", [False, True])
@pytest.mark.parametrize("make, cause", [
    (os.mkfifo, "pipe"), (make_socket, "socket"), (os.mkdir, "folder"),
    (lambda path: path.symlink_to("/dev/zero"), "device"),
    (lambda path: path.symlink_to("/dev/ptmx"), "device")])
def test_a_policy_that_is_no_file(box, make, cause, is_included):
    special = box.outside / "special"
    make(special)
    policy = box.write(box.policy_file, f"include {special}") if is_included else special
    result = run(box, "--policy", policy)
    assert result.returncode == 125 and str(special) in result.stderr and cause in result.stderr
    assert cause in box.bash("touch marker; :", env={"SHIMGATE_POLICY": policy}, timeout=30).stderr
    assert not box.marker.exists()


@pytest.mark.parametrize("name", ["~/.config/shimgate/policy", "RULES.policy"])
def test_a_pipe_where_a_policy_is_looked_for(box, name):
    path = pipe_at(box, name)
    result = run(box)
    assert result.returncode == 125 and f"{path}: cannot read the policy" in result.stderr


@pytest.mark.parametrize("names", [
    ".shimgate.policy RULES.trust", ".git", ".git/HEAD .git/config .git/index .git/commondir",
    ".gitignore .gitattributes ~/.gitconfig ~/.config/git/ignore",
    ".claude/settings.json .mcp.json ~/.claude.json ~/.codex/config.toml ~/.npmrc",
    "../state/ring", "../state/ring.d/saved-1"])
@pytest.mark.parametrize("policy", ["@default", "@strict"])
def test_a_pipe_in_place_of_any_other_file_is_passed_over(box, policy, names):
    for name in names.split():
        pipe_at(box, name)
    result = run(box, "--policy", policy)
    assert result.returncode == 0 and box.marker.exists(), result.stderr


def test_a_policy_can_come_through_a_shells_pipe(box):
    more = "--policy", "/dev/stdin", "--add-dir", box.outside
    assert run(box, *more, input="mode full\ndeny touch\n").returncode == 126
    assert not box.marker.exists()
    assert run(box, *more, input="mode full\n").returncode == 0 and box.marker.exists()
    assert "the pipe is empty" in run(box, *more, input="").stderr
    assert box.check("--policy", "/dev/stdin", "-c", "id", input="allow id")["verdict"] == "allow"
    assert box.check("--policy", "/dev/null", "-c", "id")["verdict"] == "deny"
