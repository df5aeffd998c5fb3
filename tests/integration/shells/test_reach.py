"""Shells stay outside the kernel's confinement, so they must not lend that reach to a command."""
import os

import pytest
from box import needs_landlock
from shelltools import SHELLS

FLIPPER = """
import os, sys
while not os.path.exists("stop"):
    for target in sys.argv[1:]:
        os.symlink(target, "next")
        os.replace("next", "link")
"""
RACE = """python3 flip.py "$@" & until [ -L link ]; do :; done
i=0; while ((i++ < 20000)); do STEP; done 2>/dev/null; : >stop; wait"""


@pytest.mark.parametrize("shell, step, name", [
    ("bash", "echo x >>link", "escape"), ("bash", "echo x >>/proc/self/cwd/link", "escape"),
    ("mksh", ": >file; rename file link/escape", "")])
def test_a_link_swapped_after_the_verdict_is_not_followed(box, shell, step, name):
    box.write("flip.py", FLIPPER)
    (box.workspace / "inside").mkdir()
    inside, outside = box.workspace / "inside" / name, box.outside / name
    race = [shell, "-c", RACE.replace("STEP", step), shell, inside, outside, "absent", outside,
            "/dev/stdout", outside]
    box.guarded(*race)
    assert os.listdir(box.workspace / "inside") == ["escape"] and os.listdir(box.outside) == []
    (box.workspace / "stop").unlink()
    box.bare(*race)
    assert os.listdir(box.outside) == ["escape"]


@pytest.mark.parametrize("command", [
    'read -r line <{0}; echo "$line"', 'f={0}; echo "$(<"$f")"', "xargs -a {0} echo", ". {0}",
])
def test_hidden_files_are_hidden_from_shells_and_wrappers(box, command):
    secret = box.write(box.outside / "keys" / "key", "echo sesame\n")
    command = command.format(secret)
    box.policy(f"allow {{xargs,echo}}\nhide {secret.parent}\n")
    assert "sesame" not in box.bash(command).stdout
    assert box.reasons() == ["denied"]
    box.policy("allow {xargs,echo}\n")
    assert "sesame" in box.bash(command).stdout


def test_a_shell_cannot_open_its_own_memory(box):
    box.policy("mode full\n")
    command = "f=/proc/$$/mem; exec 3<>$f && echo opened"
    assert box.bare("bash", "-c", command).stdout == "opened\n"
    assert box.bash(command).stdout == ""
    assert box.reasons() == ["protected"]


AGENT = """
import os, subprocess, sys
memory = os.memfd_create("notes")
os.write(os.dup2(memory, 9), b"KEY=sesame")
subprocess.run(sys.argv[1:], env={"PATH": os.environ["PATH"], "AGENT": str(os.getpid())})
"""
PROGRAMS = "allow {cat,xargs,echo,head,sh}\nallow busybox sh\n"


def under_agent(box, shell, text):
    return box.guarded("python3", "-c", AGENT, *SHELLS[shell], "-c", text, env={"KEY": "sesame"})


@pytest.mark.parametrize("shell, text", [
    *((shell, "cat </proc/$AGENT/environ") for shell in SHELLS),
    ("bash", "cat </proc/$AGENT/task/$AGENT/environ"), ("bash", "cd /proc/$AGENT; cat <environ"),
    ("bash", "cat </proc/$AGENT/fd/9"), ("bash", "xargs -0 -a /proc/$AGENT/environ echo"),
    ("bash", "cat </proc/self/root/proc/$AGENT/environ"), ("bash", "./script"),
    ("ksh93", "builtin cat; cat /proc/$AGENT/environ")])
def test_a_shell_does_not_read_the_agents_memory(box, shell, text):
    box.write("script", "#!/bin/sh\ncat </proc/$AGENT/environ\n", 0o755)
    policy = PROGRAMS + "allow $WORKSPACE/script\n"
    box.policy(policy + "confine writes\n")
    result = under_agent(box, shell, text)
    assert "sesame" not in result.stdout
    if shell != "busybox":  # It is no system shell here, so Landlock holds it.
        assert "other processes" in result.stderr and set(box.reasons()) == {"denied"}
    box.policy(policy)
    assert "sesame" in under_agent(box, shell, text).stdout


def test_a_redirect_opens_no_more_of_another_process_than_an_operand(box):
    needs_landlock(1)
    box.policy(PROGRAMS + "confine writes\n")
    text = """for f in /proc/$AGENT/*; do [ -f $f -a ! -L $f ] || continue
        head -c1 $f >/dev/null; a=$?; head -c1 <$f >/dev/null; echo ${f##*/} $a $?; done"""
    rows = [line.split() for line in under_agent(box, "bash", text).stdout.splitlines()]
    assert ["status", "0", "0"] in rows and ["maps", "1", "1"] in rows
    assert [row for row in rows if row[1:] == ["1", "0"]] == []


@pytest.mark.parametrize("text", [
    "cat </proc/$$/environ; :", "(read -rd '' a </proc/self/environ; echo $a); :",
    "(: </proc/$BASHPID/maps && echo PATH)",
    """python3 -c 'import os; os.system("cat </proc/%d/environ" % os.getpid())'"""])
def test_a_command_reads_its_own_processes(box, text):
    box.policy(PROGRAMS + "allow python3\nconfine writes\n")
    assert "PATH" in under_agent(box, "bash", text).stdout and box.refusals() == []
