"""shimgate run with --isolate, --timeout and --user."""
import os
import pty
import pwd
import shlex
import signal
from pathlib import Path

import pytest
from agents import DAEMON, OWN_SERVER, connecting, daemon_lives, python, timeouts
from box import wait_until

FULL = "mode full\n"
FOREVER = "import time; time.sleep(60)"
TIMED_OUT, OWN_ERROR = 124, 125
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture(params=[[], ["--no-supervisor"]], ids=["supervisor", "library"])
def run(request):
    return lambda box, *words, **options: box.bare(box.shimgate, "run", *request.param, *words,
                                                   **options)


def test_only_the_workspace_and_the_ring_outlive_an_isolated_call(each_user, run):
    box = each_user
    box.policy(FULL)
    places = [box.workspace, box.home, box.temp, box.outside]
    script = "; ".join(f"touch {place}/x" for place in places)
    for flags, kept in ((["--isolate"], places[:1]), ([], places)):
        run(box, *flags, "--", "sh", "-c", script)
        assert [place for place in places if (place / "x").exists()] == kept
    assert [record["argv"][0] for record in box.decisions()] == ["touch"] * 8


def test_what_an_isolated_agent_sees(each_user, run):
    box = each_user
    box.write(box.home / "secret", "")
    done = run(box, "--isolate", *python("""
import os
print(os.listdir(os.environ['HOME']), os.getpid() < 20, os.statvfs('/usr').f_flag & os.ST_RDONLY,
      'CapPrm:\\t' + '0' * 16 in open('/proc/self/status').read(), os.listdir('/run'))
"""))
    assert (done.stdout, done.stderr) == ("[] True 1 True []\n", "")


def test_the_network_is_kept_only_on_request(each_user, run, listener):
    for flags, reached in (([], False), (["--network"], True)):
        run(each_user, "--isolate", *flags, "--", *connecting(listener))
        assert listener.was_reached() == reached
    assert run(each_user, "--isolate", "--", *python(OWN_SERVER)).stdout == "hello\n"


def test_no_background_process_outlives_an_isolated_call(each_user, run):
    done = run(each_user, "--isolate", "--", *python(DAEMON + "raise SystemExit(42)"))
    assert done.returncode == 42 and not daemon_lives(each_user)


def test_the_policy_and_ring_in_the_home_folder_hold_inside(each_user, run):
    box = each_user
    del box.env["SHIMGATE_LOG"]
    box.write(box.home / "dotfiles" / "more", "deny touch\n")
    policy = box.write(box.home / "dotfiles" / "policy", FULL + "include ~/dotfiles/more\n")
    folder = box.write(box.home / ".config" / "shimgate" / "other", "").parent
    (folder / "policy").symlink_to(policy)
    assert run(box, "--isolate", "sh", "-c", "touch marker").returncode == 126
    assert not box.marker.exists() and box.reasons() == ["denied"]


def test_isolate_clauses_add_no_second_sandbox(each_user, run):
    each_user.policy(FULL + "isolate-all")
    done = run(each_user, "--isolate", "sh", "-c", "echo a >$TMPDIR/x; cat $TMPDIR/x; :")
    assert done.stdout == "a\n"


def test_the_profile_carries_settings_between_calls(each_user, run):
    show = ["--isolate", "--", "bash", "-c", "echo $0:$COLOUR"]
    assert run(each_user, *show).stdout == "bash:\n"
    run(each_user, "--isolate", "--", "bash", "-c", "echo export COLOUR=blue >.shimgate-profile")
    assert run(each_user, *show).stdout == "bash:blue\n"


@pytest.mark.parametrize("line", ["touch marker", "exec touch marker", "t=touch; exec $t marker"])
def test_the_profile_is_guarded(box, run, line):
    box.write(".shimgate-profile", line + "\n")
    for policy, ran in (("allow true", False), ("allow true\nallow touch", True)):
        box.policy(policy)
        run(box, "--isolate", "true")
        assert box.marker.exists() == ran


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "WINCH"])
def test_a_signal_reaches_an_isolated_agent(box, name):
    agent = box.start("env", "--default-signal", box.shimgate, "run", "--isolate", "sh", "-c",
                      f"trap 'exit 9' {name}; echo; sleep 60 & wait")
    agent.stdout.readline()
    agent.send_signal(signal.Signals["SIG" + name])
    assert agent.wait(30) == 9


def test_ctrl_c_reaches_an_isolated_agents_foreground(box):
    box.policy(FULL)
    keyboard, terminal = pty.openpty()
    command = shlex.join(python("print(flush=True); " + FOREVER))
    agent = box.start("setsid", "--ctty", "--wait", box.shimgate, "run", "--isolate", "bash", "-c",
                      f"trap 'echo caught' INT; {command}; :", stdin=terminal)
    agent.stdout.readline()
    os.write(keyboard, b"\x03")
    output, errors = agent.communicate(timeout=30)
    os.close(keyboard)
    os.close(terminal)
    assert output == "caught\n" and "KeyboardInterrupt" in errors


@pytest.mark.parametrize("spoil, cause", [
    (["--ro-bind", "/dev/null", os.path.realpath("/usr/bin/bwrap")], "bubblewrap is not installed"),
    (["--unshare-user", "--disable-userns"], "the sandbox could not be made")])
def test_with_no_sandbox_nothing_runs(box, spoil, cause):
    done = box.bare("bwrap", "--dev-bind", "/", "/", *spoil, box.shimgate, "run", "--isolate",
                    "touch", "marker")
    assert done.returncode == OWN_ERROR and cause in done.stderr and not box.marker.exists()


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_a_time_out_ends_the_whole_tree(each_user, run, flags):
    box = each_user
    done = run(box, *flags, "--timeout", "2", "--", *python(DAEMON + FOREVER))
    assert done.returncode == TIMED_OUT and not daemon_lives(box)
    assert done.stderr.startswith("shimgate: stopped") and done.stderr.count("\n") == 1
    assert [record["detail"] for record in timeouts(box)] == ["--timeout 2"]


def test_a_time_out_asks_first(box, run):
    done = run(box, "--timeout", "1.5", "sh", "-c",
               "trap 'touch marker; exit' TERM; sleep 60 & wait")
    assert done.returncode == TIMED_OUT and box.marker.exists()


def test_an_isolated_agent_cannot_stop_the_time_out(box, run):
    done = run(box, "--isolate", "--timeout", "2", *python("""
import os, time
os.kill(os.getppid(), 9)
time.sleep(60)
"""))
    assert done.returncode == TIMED_OUT and len(timeouts(box)) == 1


def test_an_isolated_agent_cannot_outrun_the_time_out(box, run):
    done = run(box, "--isolate", "--timeout", "2", *python("""
import fcntl, os, signal, time
end = time.monotonic() + 30
if os.fork() == 0:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    lock = open('lock', 'w')
    fcntl.flock(lock, fcntl.LOCK_EX)
    os.closerange(0, 3)
    while time.monotonic() < end and os.fork() == 0:
        time.sleep(0.002)
    os._exit(0)
time.sleep(60)
"""))
    assert done.returncode == TIMED_OUT and not daemon_lives(box)


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_a_command_in_time_keeps_its_status(box, run, flags):
    assert run(box, *flags, "--timeout", "1h", "sh", "-c", "exit 7").returncode == 7
    assert not timeouts(box)


def test_a_time_out_reaches_what_the_agent_left_behind(box, run):
    assert run(box, "--timeout", "3", *python(DAEMON)).returncode == 0
    assert daemon_lives(box) and wait_until(lambda: not daemon_lives(box))


@pytest.mark.parametrize("flags", ["", "--no-supervisor"])
def test_a_time_out_spares_the_launchers_earlier_children(box, flags):
    done = box.bare("sh", "-c", "sleep 60 >&- 2>&- & echo $!; "
                    f"exec {box.shimgate} run {flags} --timeout 0.5 sleep 61")
    assert done.returncode == TIMED_OUT
    assert Path(f"/proc/{int(done.stdout)}/cmdline").read_bytes() == b"sleep\x0060\x00"
    os.kill(int(done.stdout), signal.SIGKILL)


@pytest.mark.parametrize("flags", [
    *(["--timeout", time] for time in ("0", "-1", "soon", "", "5d", "nan")),
    ["--network"], ["--user", "no such user"]])
def test_mistakes_start_nothing(box, flags):
    done = box.bare(box.shimgate, "run", *flags, "--", "touch", "marker")
    assert done.returncode == OWN_ERROR and done.stderr.startswith(f"shimgate: {flags[0]}")
    assert not box.marker.exists()


def test_a_static_agents_commands_are_timed_and_isolated(each_user, compile_c):
    box = each_user
    agent = [box.shimgate, "run", compile_c("attempt", "-static"), "run"]
    box.policy(FULL + "limit-all time 1")
    assert box.bare(*agent, "/bin/sleep", "60").returncode == 128 + signal.SIGTERM
    assert len(timeouts(box)) == 1
    for policy, kept in ((FULL + "isolate-all", False), (FULL, True)):
        box.policy(policy)
        before = len(box.decisions())
        box.bare(*agent, "/bin/sh", "-c", "touch marker ~/x; :")
        assert box.marker.exists() and (box.home / "x").exists() == kept
        assert [record["argv"][0] for record in box.decisions()[before:]] == ["/bin/sh", "touch"]


def test_a_static_agents_own_program_is_not_run_outside_its_sandbox(box, compile_c):
    program = compile_c("attempt", "-static")
    box.policy(FULL + "isolate-all")
    done = box.bare(box.shimgate, "run", program, "run", program, "write", box.home / "x")
    assert "start it through a shell" in done.stderr and not (box.home / "x").exists()


@needs_root
@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_another_user(box, run, flags):
    nobody = pwd.getpwnam("nobody")
    for folder in (box.workspace, box.ring.parent):
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    del box.env["TMPDIR"]
    box.write(box.home / ".config" / "shimgate" / "policy", "allow id\nallow touch\n")
    done = run(box, "--user", "nobody", *flags, "sh", "-c",
               f"id -u; id -G; echo $HOME; touch marker {box.outside}/x; x=ls; $x")
    assert done.stdout == f"{nobody.pw_uid}\n{nobody.pw_gid}\n{nobody.pw_dir}\n"
    assert box.marker.stat().st_uid == nobody.pw_uid and not (box.outside / "x").exists()
    [refusal] = box.refusals()
    assert (refusal["argv"], refusal["uid"]) == (["ls"], nobody.pw_uid)


def test_only_root_changes_user(each_user):
    done = each_user.bare(each_user.shimgate, "run", "--user", "root", "true")
    is_root = each_user.uid is None and os.geteuid() == 0
    assert done.returncode == (0 if is_root else OWN_ERROR)


@pytest.mark.parametrize("flags", ["--isolate", "--inside-sandbox=2", "--timeout 9"])
def test_a_guarded_command_gets_no_new_policy(box, flags):
    box.policy(FULL + "deny touch")
    box.write("lax", FULL)
    done = box.bash(f"{box.shimgate} run {flags} --policy lax -- sh -c 'touch marker'; exit $?")
    assert done.returncode != 0 and not box.marker.exists()


def test_an_isolated_agent_reads_its_terminal(box):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"typed\n")
    done = box.bare("setsid", "--ctty", "--wait", box.shimgate, "run", "--isolate", "sh", "-c",
                    "read -r line; echo $line; : </dev/tty", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert done.stdout == "typed\n" and "/dev/tty" in done.stderr
