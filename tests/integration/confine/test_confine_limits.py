"""The policy's limits."""
import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from agents import DAEMON, agent_runs, daemon_lives, python, timeouts
from box import SYSTEM_PATH, wait_until

pytestmark = pytest.mark.usefixtures("with_and_without_supervisor")

FULL = "mode full\nconfine writes network\n"
ONE_SECOND = FULL + "allow python3\nlimit time 1\n"
FOREVER = "import time; time.sleep(60)"
TERMINATED, KILLED = 128 + signal.SIGTERM, 128 + signal.SIGKILL


def test_a_command_past_its_time_is_stopped_told_and_logged(each_user):
    box = each_user
    box.policy(ONE_SECOND)
    done = agent_runs(box, *python(FOREVER))
    assert done.returncode == TERMINATED
    assert done.stderr.startswith("shimgate: stopped `") and done.stderr.count("\n") == 1
    [record] = timeouts(box)
    assert (record["argv"], record["detail"]) == (python(FOREVER), "limit time 1")
    assert record["rule"].endswith("policy:3") and record["pid"] == box.decisions()[0]["pid"]


def test_a_command_in_time_is_left_alone(each_user):
    box = each_user
    box.policy(FULL + "limit-all time 1h")
    assert agent_runs(box, *python("raise SystemExit(7)")).returncode == 7
    assert not timeouts(box)


def test_the_whole_tree_goes_and_nothing_else(each_user):
    box = each_user
    box.policy(FULL + "allow python3\nlimit time 2")
    command = shlex.join(python(DAEMON + FOREVER))
    done = agent_runs(box, "bash", "-c", f"sleep 60 >&- 2>&- & echo $!; exec {command}")
    sibling = int(done.stdout)
    try:
        assert daemon_lives(box), "SIGKILL came with no grace"
        assert wait_until(lambda: not daemon_lives(box))
        assert Path(f"/proc/{sibling}/cmdline").read_bytes() == b"sleep\x0060\x00"
    finally:
        os.kill(sibling, signal.SIGKILL)


def test_what_a_finished_command_left_behind_goes_too(each_user):
    each_user.policy(FULL + "allow python3\nlimit time 3")
    assert agent_runs(each_user, *python(DAEMON)).returncode == 0
    assert daemon_lives(each_user)
    assert wait_until(lambda: not daemon_lives(each_user))
    assert len(timeouts(each_user)) == 1


def test_sigkill_follows_sigterm(box):
    box.policy(FULL + "limit-all time 2")
    done = agent_runs(box, "bash", "-c",
                      "trap 'echo asked' TERM; for i in {1..6}; do sleep 9; done")
    assert (done.returncode, done.stdout) == (KILLED, "asked\n")
    assert len(timeouts(box)) == 1


def test_a_static_program_is_timed(each_user, compile_c):
    each_user.policy(FULL + "limit-all time 1")
    assert agent_runs(each_user, compile_c("attempt", "-static"), "sleep").returncode == TERMINATED


def test_a_command_cannot_shed_its_timer(each_user):
    each_user.policy(FULL + "allow python3\nlimit time 1")
    shed = "import os, resource; resource.setrlimit(10, (0, 0)); os.environ.clear()"
    agent_runs(each_user, *python(shed + DAEMON))
    wait_until(lambda: not daemon_lives(each_user))


def test_with_the_library_alone_a_timed_command_is_refused(box):
    for policy, runs in (FULL + "limit-all time 1h", False), (FULL, True):
        box.policy(policy)
        done = box.bare(*box.launcher("alone"), "bash", "-c", "touch marker")
        assert box.marker.exists() == runs != ("time limit needs the keeper" in done.stderr)


def test_a_failed_exec_leaves_no_timer_on_the_caller(box):
    box.policy("mode full\nlimit-all time 1")
    done = box.guarded(*python("""
import os, shutil, time
busy = open(shutil.copy('/bin/true', 'busy'), 'a')
try:
    os.execv('busy', ['busy'])
except OSError:
    time.sleep(1.5)
    print('alive')
"""))
    assert done.stdout == "alive\n" and not timeouts(box)


def test_the_notice_goes_to_no_file_of_the_commands_choosing(each_user):
    box = each_user
    box.policy(ONE_SECOND)
    profile = box.write(box.home / ".bashrc", "")
    swap = f"import os; os.dup2(os.open('{profile}', os.O_RDONLY), 2); "
    assert agent_runs(box, *python(swap + FOREVER)).returncode == TERMINATED
    assert profile.read_text() == ""


@pytest.mark.parametrize("overall, own", [(1, 50), (50, 1)])
def test_the_shorter_time_holds(box, overall, own):
    box.policy(FULL + f"limit-all time {overall}\nallow python3\nlimit time {own}")
    agent_runs(box, "bash", "-c", shlex.join(python(FOREVER)) + "; :")
    assert [record["detail"] for record in timeouts(box)] == ["limit time 1"]


def test_the_agent_has_no_limit(box):
    box.policy(FULL + "limit-all time 1 memory 64M")
    assert box.guarded(*python("import time; time.sleep(1.5); bytearray(99 << 20)")).returncode == 0


def test_cpu(each_user):
    each_user.policy(FULL + "limit-all cpu 1")
    assert agent_runs(each_user, *python("while True: pass")).returncode == 128 + signal.SIGXCPU
    assert agent_runs(each_user, "sleep", "1.2").returncode == 0


def test_memory(each_user):
    each_user.policy(FULL + "limit-all memory 1G\nallow python3\nlimit memory 100M")
    assert "MemoryError" in agent_runs(each_user, *python("bytearray(200 << 20)")).stderr
    assert agent_runs(each_user, *python("bytearray(20 << 20)")).returncode == 0


def test_processes_are_limited_except_for_root(each_user):
    box = each_user
    fork = python("import os; os.wait() if os.fork() else os._exit(0)")
    box.policy(FULL + "limit-all processes 1")
    is_root = box.uid is None and os.geteuid() == 0
    assert ("BlockingIOError" in agent_runs(box, *fork).stderr) != is_root
    box.policy(FULL + "limit-all processes 100000")
    assert agent_runs(box, *fork).returncode == 0


@pytest.mark.parametrize("name", ["CPU", "DATA"])
def test_a_confined_command_cannot_raise_its_limits(each_user, name):
    raising = python(f"import resource; resource.setrlimit(resource.RLIMIT_{name}, (-1, -1))")
    for limits, status in (("limit-all cpu 60 memory 1G", 1), ("", 0)):
        each_user.policy(FULL + limits)
        assert agent_runs(each_user, *raising).returncode == status


@pytest.mark.skipif(not shutil.which("node", path=SYSTEM_PATH), reason="needs node")
@pytest.mark.parametrize("setting", ["", "isolate-all"])
def test_the_notice_reaches_a_host_that_listens_on_a_socket(box, setting):
    box.policy(FULL + "limit-all time 1\n" + setting)
    done = box.guarded("node", "-e", "require('child_process').exec('sleep 60 | cat', "
                       "(error, output, errors) => console.log(errors))")
    assert done.stdout.startswith("shimgate: stopped `/bin/sh -c")
