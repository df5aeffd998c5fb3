"""The isolate clause and isolate-all."""
import os
import shlex
import signal

import pytest
from agents import (AGENT, DAEMON, OWN_SERVER, PYTHON, agent_runs, connecting, daemon_lives, python,
                    timeouts, writing)
from box import wait_until

pytestmark = pytest.mark.usefixtures("with_and_without_supervisor")

FULL = "mode full\n"
ISOLATED = FULL + "isolate-all\n"


def test_only_the_workspace_outlives_a_command(each_user):
    box = each_user
    places = [box.workspace, box.home, box.temp, box.outside]
    script = "; ".join(f"touch {place}/x" for place in places)
    for policy, kept in ((ISOLATED, places[:1]), (FULL, places)):
        box.policy(policy)
        agent_runs(box, "sh", "-c", script)
        assert [place for place in places if (place / "x").exists()] == kept


def test_what_a_command_sees(each_user):
    box = each_user
    box.write(box.home / "secret", "")
    look = python("""
import os
print(os.listdir(os.environ['HOME']), os.getpid() < 9, os.statvfs('/usr').f_flag & os.ST_RDONLY,
      'CapPrm:\\t' + '0' * 16 in open('/proc/self/status').read(), os.getcwd())
""")
    box.policy(FULL + "allow python3\nisolate")
    assert agent_runs(box, *look).stdout == f"[] True 1 True {box.workspace}\n"
    assert agent_runs(box, "ls", box.home).stdout == "secret\n"


def test_one_sandbox_and_one_record_for_each_decision(each_user):
    box = each_user
    box.policy(ISOLATED + "deny touch")
    done = agent_runs(box, "bash", "-c",
                      "echo kept >$TMPDIR/x; cat $TMPDIR/x; t=touch; $t marker; :")
    assert done.stdout == "kept\n" and not box.marker.exists()
    assert [(record["argv"][0], record["verdict"]) for record in box.decisions()] == [
        ("bash", "allow"), ("cat", "allow"), ("touch", "deny")]


def test_it_needs_no_rule_for_bubblewrap_and_ignores_one_on_path(box):
    box.policy("allow true\nisolate")
    box.write(box.outside / "bwrap", f"#!/bin/sh\n: >{box.marker}\n", 0o755)
    assert agent_runs(box, "true", env={"PATH": f"{box.outside}:/usr/bin"}).returncode == 0
    assert not box.marker.exists()
    assert "PermissionError" in agent_runs(box, "bwrap", "--bind", "/", "/", "true").stderr


def test_the_command_is_still_confined(each_user, compile_c):
    box = each_user
    for policy, status in ((ISOLATED + "confine writes", 1), (ISOLATED, 0)):
        box.policy(policy)
        done = agent_runs(box, compile_c("attempt", "-static"), "write", box.home / "x")
        assert done.returncode == status and (status or not done.stderr)


def test_words_and_variables_arrive_unchanged(box):
    host = python("""
import subprocess
subprocess.call(['odd name', '--', '', '--bind'], executable='/bin/echo')
subprocess.call(['odd name', '/proc/self/cmdline'], executable='/bin/cat')
subprocess.call('/usr/bin/printenv', env={'A': 'b c', 'LD_LIBRARY_PATH': '/nowhere'})
""")
    shown = []
    for policy in (FULL, ISOLATED):
        box.policy(policy + "grant-all variable LD_LIBRARY_PATH")
        lines = box.guarded(*host).stdout.splitlines()
        shown.append([line for line in lines if not line.startswith(("SHIMGATE_S", "SHIMGATE_P"))])
    assert shown[0] == shown[1] and "LD_LIBRARY_PATH=/nowhere" in shown[0]


@pytest.mark.parametrize("confine", ["", "confine network\n"])
def test_the_network_is_kept_only_for_a_granted_command(each_user, listener, confine):
    box = each_user
    granted = connecting(listener)
    other = [PYTHON, *granted[2:]]
    box.policy(ISOLATED + confine + "allow python3 -I\ngrant network")
    for argv, reached in ((other, False), (granted, True),
                          (["bash", "-c", f"timeout 60 {shlex.join(granted)}; :"], True),
                          (["bash", "-c", f"{PYTHON} -I -V; {shlex.join(other)}"], False)):
        agent_runs(box, *argv)
        assert listener.was_reached() == reached, argv


def test_a_sandbox_has_its_own_loopback(each_user):
    each_user.policy(ISOLATED)
    assert agent_runs(each_user, *python(OWN_SERVER)).stdout == "hello\n"


def test_the_agent_stays_outside(box, listener):
    box.policy(ISOLATED)
    box.guarded(*connecting(listener))
    assert listener.was_reached()


def test_status_comes_through_and_no_background_process_stays(each_user):
    each_user.policy(ISOLATED)
    assert agent_runs(each_user, *python(DAEMON + "raise SystemExit(42)")).returncode == 42
    assert not daemon_lives(each_user)


@pytest.mark.parametrize("send", ["child.send_signal(number)", "os.killpg(child.pid, number)"])
@pytest.mark.parametrize("number, trap, status", [
    (signal.SIGTERM, "TERM", 9), (signal.SIGINT, "INT", 9),
    (signal.SIGTERM, "HUP", -signal.SIGTERM), (signal.SIGKILL, "HUP", -signal.SIGKILL)])
def test_signals_come_through(box, send, number, trap, status):
    box.policy(ISOLATED)
    script = f"trap 'exit 9' {trap}; exec 3>lock; flock 3; echo; sleep 60 & wait"
    done = box.guarded(*python(f"""
import os, signal, subprocess
signal.signal(signal.SIGINT, signal.default_int_handler)
child = subprocess.Popen(['sh', '-c', {script!r}], stdout=subprocess.PIPE, start_new_session=True)
child.stdout.readline()
number = {int(number)}
{send}
print(child.wait())
"""))
    assert done.stdout == f"{int(status)}\n"
    assert wait_until(lambda: not daemon_lives(box))


def test_tools_under_home_stay_but_their_neighbours_do_not(each_user):
    box = each_user
    box.write(box.home / ".tool" / "bin" / "tool",
              "#!/bin/sh\ncat ~/.tool/lib/* ~/.tool/key ~/more\n", 0o755)
    for name in (".tool/lib/part", ".tool/key", "more"):
        box.write(box.home / name, name + "\n")
    env = {"PATH": f"{box.home}/.tool/bin:/usr/bin"}
    box.policy(ISOLATED)
    assert agent_runs(box, "tool", env=env).stdout == ".tool/lib/part\n"
    box.policy(ISOLATED + "grant-all read ~/more")
    assert agent_runs(box, "tool", env=env).stdout == ".tool/lib/part\nmore\n"


def test_a_large_policy_is_found_inside(each_user):
    each_user.policy("isolate-all\nallow cat\n" + "".join(f"allow p{n}\n" for n in range(500)))
    assert agent_runs(each_user, "sh", "-c", "echo a | cat").stdout == "a\n"


def test_a_read_only_workspace_stays_so(box):
    box.policy(ISOLATED + "workspace read-only\nallow python3\ngrant unconfined")
    assert "Read-only file system" in agent_runs(box, *writing(box.marker)).stderr


def test_a_time_limit_holds_inside(each_user):
    each_user.policy(ISOLATED + "limit-all time 1")
    done = agent_runs(each_user, "sleep", "60")
    assert done.returncode == 128 + signal.SIGTERM and "shimgate: stopped" in done.stderr
    assert len(timeouts(each_user)) == 1


def test_the_profile_is_read_first(box):
    box.policy(ISOLATED)
    box.write(".shimgate-profile", "export COLOUR=blue\n")
    assert agent_runs(box, "printenv", "COLOUR").stdout == "blue\n"


def test_a_confined_program_cannot_start_an_isolated_one(box):
    box.policy(FULL + "confine writes\nallow touch\nisolate")
    assert "isolate that program too" in agent_runs(box, *python(AGENT, "touch", "marker")).stderr
    assert not box.marker.exists() and box.reasons() == ["confinement"]
    assert agent_runs(box, "touch", "marker").returncode == 0


@pytest.mark.parametrize("spoil, cause", [
    (["--ro-bind", "/dev/null", os.path.realpath("/usr/bin/bwrap")], "bubblewrap is not installed"),
    (["--unshare-user", "--disable-userns"], "bubblewrap could not make its sandbox")])
def test_with_no_sandbox_the_command_is_refused(box, spoil, cause):
    box.policy(ISOLATED)
    done = box.bare("bwrap", "--dev-bind", "/", "/", *spoil, "--setenv", "LD_PRELOAD", box.library,
                    *python(AGENT, "touch", "marker"))
    assert "shimgate: refused `touch marker`" in done.stderr and cause in done.stderr
    assert not box.marker.exists() and box.reasons() == ["confinement"]


def test_a_worktree_still_reads_its_repository(box):
    box.policy(ISOLATED)
    box.bare("sh", "-ec", "git init -q; git -c user.name=a -c user.email=a@example.com commit -qm "
             f"first --allow-empty; git worktree add -q {box.workspace}", cwd=box.home)
    assert agent_runs(box, "git", "log", "--format=%s").stdout == "first\n"
