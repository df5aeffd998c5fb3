"""A project's committed policy, what init writes, and the stored files' format."""
import hashlib
import os
import shutil

import pytest

from box import ROOT
from working import install, ran, shimgate, stored

FIXTURE = ROOT / "tests/fixtures/workspace-v1"


def trusted_project(box):
    install(box, "tracker")
    box.write(".shimgate.policy", "include ci/more\nallow tracker list\n")
    box.write("ci/more", "allow tracker show\n")
    assert shimgate(box, "trust", input="y\n").returncode == 0


def test_it_does_nothing_until_it_is_trusted(each_user, route, start_agent):
    box = each_user
    install(box, "tracker")
    box.write(".shimgate.policy", "include more\n")
    box.write("more", "allow tracker\ndeny ls\n")
    for answer in "", "n\n", "yesterday\n":
        asked = shimgate(box, "trust", input=answer)
        assert asked.returncode == 1
        assert "include more" in asked.stdout and "deny ls" in asked.stdout
    agent = start_agent(box, route)
    assert (agent("tracker a"), agent("ls")) == (126, 0)
    assert ".shimgate.policy is ignored, because it has not been trusted" in agent.stop()
    assert shimgate(box, "trust", "--yes").returncode == 0
    agent = start_agent(box, route)
    assert (agent("tracker b"), agent("ls")) == (agent("cat more"), agent("echo >more")) == (0, 126)
    assert "ignored" not in agent.stop() and ran(box) == ["b"]
    assert shimgate(box, "trust", "--revoke").returncode == 0
    assert start_agent(box, route)("tracker c") == 126


def relink(path, target):
    path.unlink()
    path.symlink_to(target)


def include_a_pipe(box):
    os.mkfifo(box.temp / "pipe")
    relink(box.workspace / "ci/more", box.temp / "pipe")


CHANGES = {
    "edited": lambda box: box.write(".shimgate.policy", "include ci/more\nallow tracker\n"),
    "include edited": lambda box: box.write("ci/more", "allow tracker\n"),
    "include broken": lambda box: box.write("ci/more", "half an edit\n"),
    "include removed": lambda box: (box.workspace / "ci/more").unlink(),
    "include a pipe": include_a_pipe,
    "include a file already read": lambda box: relink(box.workspace / "ci/more", box.policy_file),
    "removed": lambda box: (box.workspace / ".shimgate.policy").unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_ends_the_trust(box, route, start_agent, change):
    box.policy("allow ls")
    trusted_project(box)
    assert start_agent(box, route)("tracker list; tracker show") == 0
    CHANGES[change](box)
    agent = start_agent(box, route)
    assert (agent("tracker list"), agent("tracker show"), agent("ls")) == (126, 126, 0)
    assert "since it was trusted" in agent.stop() and ran(box) == ["list", "show"]


def test_trust_is_for_one_folder(box):
    trusted_project(box)
    shutil.copytree(box.workspace, box.outside / "workspace")
    assert [box.check("-c", "tracker list", cwd=folder)["verdict"]
            for folder in (box.workspace, box.outside / "workspace")] == ["allow", "deny"]


@pytest.mark.parametrize("text, cause", [
    (None, "No such file"), ("alow ls", "policy:1"), ("include gone", "gone"),
    ("allow ls\n example cat", "policy:2"), ("locked", "main policy"),
    ("workspace /", "main policy"), ("log file ring", "main policy"),
])
def test_a_mistake_is_named_and_nothing_is_trusted(box, text, cause):
    if text:
        box.write(".shimgate.policy", text)
    done = shimgate(box, "trust", "--yes")
    assert done.returncode == 2 and cause in done.stderr and not stored(box, "")


def test_nothing_can_hide_from_the_reader(box):
    (box.workspace / ".shimgate.policy").write_bytes(b"\xef\xbb\xbf# \x1b[8m\rmode full\r\n# end")
    shown = shimgate(box, "trust").stdout
    assert "    1  # \\x1b[8m\n    2  mode full\n    3  # end\n" in shown


def test_what_init_writes_is_found_by_itself(box):
    box.write("package.json", "{}")
    box.write(box.outside / "workspace/Cargo.toml", "")
    box.policy("allow {npm,cargo}")

    def verdicts(folder):
        return [box.check("-c", f"{tool} publish", cwd=folder)["verdict"]
                for tool in ("npm", "cargo")]

    assert verdicts(box.workspace) == ["allow", "allow"]
    for folder in box.workspace, box.outside / "workspace":
        assert shimgate(box, "init", cwd=folder).returncode == 0
    assert "workspace.policy" in box.check("-c", "npm publish")["rule"]
    assert "workspace-" in box.check("-c", "cargo publish", cwd=box.outside / "workspace")["rule"]
    assert verdicts(box.temp) == ["allow", "allow"]


def test_the_version_1_files_are_read(box):
    key = hashlib.blake2s(bytes(box.workspace)).hexdigest()[:32]
    stem = box.home / f".config/shimgate/workspaces/workspace-{key}"
    shutil.copytree(FIXTURE / "project", box.workspace, dirs_exist_ok=True)
    for ending in "policy", "trust":
        box.write(f"{stem}.{ending}", (FIXTURE / f"workspace.{ending}").read_text())
    commands = ["tracker list", "tracker show 1", "tracker sync", "crontab -r", "tracker sync x"]
    assert [box.check("-c", text)["verdict"] for text in commands] == ["allow"] * 4 + ["deny"]
    box.write(f"{stem}.trust", (FIXTURE / "workspace.trust").read_text().replace("t 1\n", "t 2\n"))
    later = shimgate(box, "check", "-c", "tracker list")
    assert later.returncode == 1 and "later version" in later.stderr
