"""run --add-dir, check --expect and learn --policy."""
import json

import pytest

from box import needs_landlock
from working import install, shimgate


@pytest.mark.parametrize("flags", [[], ["--no-supervisor"], ["--isolate"]])
def test_an_added_folder_is_writable(each_user, start_agent, flags):
    needs_landlock(1)
    box = each_user
    odd = box.outside / "a, {b}*"
    write = "python3 -c 'import sys; open(sys.argv[1], \"w\")' '{0}/a' && echo >'{0}/b'".format
    box.write(box.outside / "other/old", "")
    agent = start_agent(box, "run", *flags, "--add-dir", odd, "--add-dir=../outside/second")
    assert agent(write(odd)) == agent(write(box.outside / "second")) == 0
    assert agent(write(box.outside / "other")) != 0
    assert start_agent(box, "run", *flags)(write(odd).replace("/a'", "/c'")) != 0
    assert sorted(str(path.relative_to(box.outside)) for path in box.outside.glob("*/*")) == [
        "a, {b}*/a", "a, {b}*/b", "other/old", "second/a", "second/b"]


def test_a_worktree_beside_the_workspace(box, start_agent):
    commit = "git -c user.name=a -c user.email=a@example.invalid commit -q --allow-empty -m one"
    box.bare("sh", "-ec", f"git init -q; {commit}", check=True)
    text = "git worktree add -q ../outside/x && cd ../outside/x && touch new && git add new"
    assert start_agent(box, "run")(text) != 0 and not (box.outside / "x").exists()
    box.bare("git", "branch", "-D", "x")
    assert start_agent(box, "run", "--add-dir", "../outside/x")(text) == 0


@pytest.mark.parametrize("folder, cause", [
    ("../policy", "not a folder"), ("../no/such", "No such file"), ("", "No such file"),
    ("../home", "rewrite the policies"), ("/", "rewrite the policies"),
])
def test_a_folder_that_cannot_be_added(box, folder, cause):
    box.policy("allow touch")
    done = shimgate(box, "run", "--add-dir", folder, "--", "touch", box.marker)
    assert done.returncode == 125 and cause in done.stderr and not box.marker.exists()


EXPECTED = "# The team's cases\nallow ls -l\n\nask  git push \\\n  origin\nDENY\trm a # why\n"


@pytest.mark.parametrize("text", [EXPECTED, "\ufeff" + EXPECTED.replace("\n", "\r\n"),
                                  EXPECTED.rstrip()])
def test_expected_verdicts(box, text):
    box.policy("allow ls\nask git push")
    (box.workspace / "cases").write_bytes(text.encode())
    met = shimgate(box, "check", "--expect", "cases")
    assert (met.returncode, met.stdout) == (0, "3 of 3 verdicts are as expected.\n")
    box.policy("mode audit\nallow {ls,rm}\nask git push")
    missed = shimgate(box, "check", "--expect", "cases")
    assert missed.returncode == 1
    assert missed.stdout.startswith("cases:6: expected deny, got allow: rm a")
    lines = shimgate(box, "check", "--json", "--expect", "-", input=text).stdout.splitlines()
    assert [json.loads(line)["met"] for line in lines] == [True, True, False]


@pytest.mark.parametrize("text, status, cause", [
    ("allow ls\nalow ls", 2, "cases:2"), ("deny", 2, "cases:1"), ("# none", 2, "no command"),
    ("allow ls\0", 2, "NUL"), ("deny rm 'a", 1, "not valid shell"),
])
def test_a_slip_in_the_cases_does_not_pass(box, text, status, cause):
    box.write("cases", text)
    done = shimgate(box, "check", "--expect", "cases")
    assert done.returncode == status and cause in done.stdout + done.stderr


@pytest.mark.parametrize("miss", ["deny", "ask"])
def test_learn_prints_only_what_a_policy_lacks(box, miss):
    install(box, "tracker")
    for name in "old", "new":
        box.write(box.home / name / "file", "")
    job = ("ls; tracker a; touch ~/old/a ~/new/a; "
           f"python3 -c 'open(\"{box.home}/old/b\", \"w\")'")
    box.policy("mode audit\nconfine writes")
    assert box.bash(job).returncode == 0
    team = f"include @default\non-miss {miss}\ngrant-all write ~/old\n"
    learned = shimgate(box, "learn", "--policy", box.write(box.root / "team", team))
    rules = [line.strip() for line in learned.stdout.splitlines() if line and line[0] != "#"]
    assert learned.returncode == 0
    assert rules == ["grant-all write ~/new", "allow tracker"]
    box.policy(team)
    assert box.bash(job).returncode == 126
    box.policy(team + learned.stdout)
    assert box.bash(job).returncode == 0
