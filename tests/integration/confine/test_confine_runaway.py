"""Commands that run away: in memory, on a disk of a few megabytes, or past the session's end."""
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from box import ROUTES, status_of, wait_until

DISK = 16 << 20
AGENT = "import subprocess, sys; sys.exit(subprocess.call(['bash', '-c', sys.argv[1]]))"
# The disk exists only in a mount namespace of the test's own. The last line is what is free on it.
ON_SMALL_DISK = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
                 f'mount -t tmpfs -o size={DISK} none "$PWD" && cd "$PWD" || exit; "$@"; '
                 "echo; stat -fc %a .", "-"]
FILLERS = {
    "redirect": "yes | head -c 20M >big",
    "program": "dd if=/dev/zero of=big bs=1M count=20",
    "builtin": "printf %20000000s x >big",
    "python": "python3 -c 'open(\"big\", \"wb\").write(bytes(20 << 20))'",
}


@pytest.fixture(params=ROUTES)
def call(request, box):
    def run(text, lines="", before=(), base="@default"):
        box.policy(f"include {base}\n{lines}")
        return box.bare(*before, *box.launcher(request.param), "python3", "-c", AGENT, text)
    return run


@pytest.fixture
def on_small_disk(box, call):
    if box.bare(*ON_SMALL_DISK, "true").returncode:
        pytest.skip("needs a mount namespace")

    def run(text, lines=""):
        done = call(text, lines, ON_SMALL_DISK)
        done.free_blocks = int(done.stdout.split()[-1])
        return done
    return run


def test_commands_go_first_when_memory_runs_out(call):
    own = Path("/proc/self/oom_score_adj").read_text().strip()
    both = "cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj"
    assert call(both).stdout.split() == ["1000", own]
    assert call(both, "disable runaway.memory").stdout.split() == [own, own]


@pytest.mark.parametrize("filler", FILLERS)
def test_one_file_cannot_fill_the_disk(box, on_small_disk, filler):
    done = on_small_disk(FILLERS[filler])
    assert done.free_blocks and "no file may grow past 14 MiB" in done.stderr
    assert box.reasons() == ["disk"]
    assert not on_small_disk(FILLERS[filler], "disable runaway.disk").free_blocks


def test_a_static_program_is_stopped_and_its_shell_says_why(box, on_small_disk, compile_c):
    filler = shutil.copy(compile_c("beyond", "-static"), box.outside)
    done = on_small_disk(f"{filler} fill big || exit", f"allow {filler}")
    assert done.free_blocks and "no file may grow past" in done.stderr


@pytest.mark.parametrize("text", [
    "head -c 12M /dev/zero >big", "truncate -s 1T sparse",
    "ulimit -f unlimited; head -c 15M /dev/zero >big",
    "python3 -c 'import os; os.ftruncate(os.memfd_create(\"code\"), 1 << 41)'"])
def test_what_fits_is_left_alone(box, on_small_disk, text):
    done = on_small_disk(text + " && echo fits")
    assert "fits" in done.stdout and not done.stderr and not box.reasons()


def test_the_users_own_limit_acts_as_ever(box, call):
    done = call("ulimit -c 0 -f 1; head -c 4k /dev/zero >big; echo $?")
    assert done.stdout == "153\n" and "File size limit" in done.stderr and not box.reasons()


def leave(start):
    """Shell text that leaves `start` running as a sleep, and prints its pid."""
    return (f"{start} >/dev/null 2>&1 & until [ \"$(cat /proc/$!/comm)\" = sleep ]; do :; done; "
            "echo $!")


def leftovers(box):
    return [(record["pid"], record["detail"]) for record in box.listed("--type", "leftover")]


@pytest.mark.parametrize("base, lines, is_named", [
    ("@default", "", True), ("@default", "disable runaway.leftovers", False),
    ("@strict", "disable strict.leftovers", True)])
def test_what_outlives_the_session_is_named(box, call, base, lines, is_named):
    done = call(leave("setsid sleep 60"), lines, base=base)
    pid = int(done.stdout)
    assert status_of(pid)
    os.kill(pid, signal.SIGKILL)
    assert (f"still running after the session: sleep ({pid})" in done.stderr) == is_named
    assert leftovers(box) == [(pid, "left running")] * is_named


@pytest.mark.parametrize("start", ["setsid sleep 60", "trap '' TERM; sleep 60"])
def test_strict_ends_it(box, call, start):
    done = call(leave(start), base="@strict")
    pid = int(done.stdout)
    assert done.returncode == 0 and not status_of(pid)
    assert f"ended what the session left running: sleep ({pid})" in done.stderr
    assert leftovers(box) == [(pid, "ended")]


@pytest.mark.parametrize("route", ROUTES)
def test_a_session_goes_on_while_its_agent_does_as_a_daemon(box, route):
    box.policy("include @strict")
    os.mkfifo(box.temp / "stop")
    agent = f"""import os, subprocess, sys
subprocess.call(["bash", "-c", sys.argv[1]])
if os.fork() == 0:
    os.closerange(0, 3)
    open("{box.temp}/stop").read()"""
    done = box.bare(*box.launcher(route), sys.executable, "-c", agent, leave("sleep 60"))
    pid = int(done.stdout)
    assert status_of(pid) and not leftovers(box) and not done.stderr
    (box.temp / "stop").write_text("")
    wait_until(lambda: not status_of(pid))
    assert leftovers(box) == [(pid, "ended")]
