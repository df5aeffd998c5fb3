"""What the kernel holds a command to, with nothing but LD_PRELOAD."""
import os
import re
import shlex

import pytest
from agents import (AGENT, CONNECT, OWN_SERVER, PYTHON, agent_runs, connecting, python, writing)
from box import needs_landlock

FREE = "mode full\n"
CONFINED = FREE + "confine writes network\n"
STATUS = "print(open('/proc/self/status').read())"


def status_of(box):
    lines = agent_runs(box, *python(STATUS)).stdout.splitlines()
    return dict(line.split(":\t", 1) for line in lines if ":\t" in line)


def test_writes_stay_in_the_workspace_and_the_temp_folder(each_user):
    box = each_user
    box.policy(CONFINED)
    for folder, allowed in ((box.workspace, True), (box.temp, True), (box.home, False),
                            (box.outside, False)):
        agent_runs(box, *writing(folder / ".bashrc"))
        assert (folder / ".bashrc").exists() == allowed
    assert all(record["confined"] for record in box.decisions() if record["via"] != "kernel")
    box.policy(FREE)
    agent_runs(box, *writing(box.home / ".bashrc"))
    assert (box.home / ".bashrc").exists()


def test_the_default_policy_confines(each_user, listener):
    box = each_user
    script = box.write("job.py", f"open('marker', 'w'); open('{box.home}/.bashrc', 'w')")
    assert "PermissionError" in agent_runs(box, PYTHON, script).stderr
    assert box.marker.exists() and not (box.home / ".bashrc").exists()
    box.write(script, CONNECT["tcp"].format(listener.port))
    assert "PermissionError" in agent_runs(box, PYTHON, script).stderr
    assert not listener.was_reached()


@pytest.mark.parametrize("protocol", CONNECT)
def test_network_needs_a_grant(each_user, listener, protocol):
    for grant, reached in (("", False), ("allow python3\ngrant network", True)):
        each_user.policy(CONFINED + grant)
        agent_runs(each_user, *connecting(listener, protocol))
        assert listener.was_reached() == reached


def test_privileges_are_dropped(each_user):
    box = each_user
    box.policy(CONFINED)
    status = status_of(box)
    assert status["NoNewPrivs"] == "1"
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapInh", "CapAmb")} == {0}
    is_root = box.uid is None and os.geteuid() == 0
    box.policy(CONFINED + "allow python3\ngrant capability chown")
    assert int(status_of(box)["CapEff"], 16) == (1 if is_root else 0)
    box.policy(FREE)
    assert f"NoNewPrivs:\t{status_of(box)['NoNewPrivs']}" in box.bare(*python(STATUS)).stdout


@pytest.mark.parametrize("wrapper", ["timeout 60", "env", "nice timeout 60 env"])
def test_a_grant_holds_beneath_shells_and_wrappers(each_user, listener, wrapper):
    box = each_user
    box.policy(CONFINED + f"allow python3 -I\ngrant network\ngrant write {box.outside}")
    agent_runs(box, "bash", "-c", f"{wrapper} {shlex.join(connecting(listener))}; "
               f"{wrapper} {shlex.join(writing(box.outside / 'a'))}; "
               f"{wrapper} {shlex.join(writing(box.home / 'b'))}")
    assert listener.was_reached()
    assert (box.outside / "a").exists() and not (box.home / "b").exists()


def test_a_grant_is_void_beneath_a_confined_program(each_user, listener):
    box = each_user
    box.write("Makefile", f"all:\n\t{shlex.join(connecting(listener))}\n")
    for more, reached in (("", False), ("allow make\ngrant network", True)):
        box.policy(CONFINED + "allow python3\ngrant network\n" + more)
        agent_runs(box, "make")
        assert listener.was_reached() == reached
        assert box.commands()[-1]["grant_void"] != reached


def test_children_get_a_grant_only_with_inherit(each_user, listener):
    box = each_user
    box.write("Makefile", f"all:\n\t{shlex.join(connecting(listener))}\n")
    for clause, reached in (("", False), ("inherit", True)):
        box.policy(CONFINED + "allow make\ngrant network\n" + clause)
        agent_runs(box, "make")
        assert listener.was_reached() == reached


def write_agent(box, listener, first_line):
    return box.write(box.outside / "agent", f"""{first_line}
import subprocess
open('{box.home}/.own', 'w')
{CONNECT['tcp'].format(listener.port)}
subprocess.call({writing(box.home / 'childs')!r})
""", 0o755)


@pytest.mark.parametrize("route", ["direct", "#!", "env", "shim", "relaunch"])
def test_the_agent_keeps_its_network_and_files(each_user, listener, route):
    box = each_user
    interpreter = "/usr/bin/env python3" if route == "env" else PYTHON
    agent = write_agent(box, listener, f"#!{interpreter}")
    box.policy(CONFINED + f"allow {agent}\ngrant agent")
    manager = box.write(box.outside / "manager", '#!/usr/bin/env bash\nshift\nexec "$@"\n', 0o755)
    shim = box.write(box.outside / "shim", f"""\
        #!/usr/bin/env bash
        name=$(basename python3)
        exec {manager} exec "$name" "$@"
        """, 0o755)
    box.guarded(*{"direct": [PYTHON, agent], "shim": [shim, agent],
                  "relaunch": python(AGENT, agent)}.get(route, [agent]))
    assert listener.was_reached() and (box.home / ".own").exists()
    assert not (box.home / "childs").exists()


def test_a_relaunch_without_the_grant_is_a_command(box, listener):
    box.policy(CONFINED)
    assert "PermissionError" in agent_runs(box, write_agent(box, listener, f"#!{PYTHON}")).stderr
    assert not listener.was_reached()


def test_read_only_workspace(each_user):
    box = each_user
    for setting, written in (("workspace read-only", False), ("", True)):
        box.policy(FREE + setting)
        agent_runs(box, *writing(box.marker))
        assert box.marker.exists() == written
        assert agent_runs(box, *writing(box.temp / "scratch")).returncode == 0


def test_hidden_paths_cannot_be_read(each_user):
    box = each_user
    box.write(box.home / ".ssh" / "key", "secret")
    box.write(box.home / "notes", "plain")
    read = python("import os; os.chdir(os.environ['HOME']); print(open('notes').read(), flush=True)"
                  "; print(open('.ss' + 'h/key').read())")
    for lines, shown in (("hide ~/.ssh", "plain\n"), ("", "plain\nsecret\n"),
                         ("hide ~/.ssh\nallow python3\ngrant read ~/.ssh", "plain\nsecret\n")):
        box.policy(FREE + lines)
        assert agent_runs(box, *read).stdout == shown


ROUTES = {
    "posix_spawn": "os.waitpid(os.posix_spawn(argv[0], argv, os.environ), 0)",
    "system": "os.system(shlex.join(argv))",
    "popen": "libc.pclose(ctypes.c_void_p(libc.popen(shlex.join(argv).encode(), b'r')))",
    "vfork": "subprocess.call(argv, env={})",
    "fork": "os.wait() if os.fork() else os.execv(argv[0], argv)",
}


@pytest.mark.parametrize("linking", ["-pie", "-static"])
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_confines_the_child_alone(each_user, compile_c, route, linking):
    box = each_user
    host = ("import ctypes, os, shlex, subprocess, sys; argv = sys.argv[1:]\n"
            "libc = ctypes.CDLL(None); libc.popen.restype = ctypes.c_void_p\n"
            f"{ROUTES[route]}\nopen('{box.home}/.own', 'w')")
    for policy, written in ((CONFINED, False), (FREE, True)):
        box.policy(policy)
        done = box.guarded(*python(host, compile_c("attempt", linking), "write", box.home / "x"))
        assert done.returncode == 0, done.stderr
        assert (box.home / "x").exists() == written


def test_beneath_an_agents_own_bubblewrap(each_user, listener):
    box = each_user
    sandbox = ["bwrap", "--bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc"]
    for policy, free in ((CONFINED, False), (FREE, True)):
        box.policy(policy + "allow bwrap\ngrant unconfined")
        agent_runs(box, *sandbox, "sh", "-c", "; ".join(map(shlex.join, (
            writing(box.marker), writing(box.home / "x"), connecting(listener)))))
        assert box.marker.exists()
        assert ((box.home / "x").exists(), listener.was_reached()) == (free, free)


def test_twenty_nested_programs(each_user):
    box = each_user
    box.policy(CONFINED + "hide ~/.ssh")
    box.write(box.home / ".ssh" / "key", "secret")
    again = python("import os, sys; os.execv(sys.argv[1], sys.argv[1:])")
    assert agent_runs(box, *again * 20, *writing(box.marker)).returncode == 0
    assert "PermissionError" in agent_runs(box, *again * 20, *writing(box.home / "x")).stderr
    assert box.marker.exists() and not (box.home / "x").exists()


@pytest.mark.parametrize("fault", ["format", "mode", "size", "interpreter", "loader"])
def test_a_failed_exec_leaves_the_caller_unconfined(each_user, compile_c, fault):
    box = each_user
    box.policy(CONFINED)
    program = {
        "format": lambda: box.write("program", "text", 0o755),
        "mode": lambda: box.write("program", "#!/bin/true\n"),
        "size": lambda: "/bin/true",
        "interpreter": lambda: box.write("program", "#!/nowhere/python\n", 0o755),
        "loader": lambda: compile_c("attempt", "-Wl,--dynamic-linker=/nowhere/ld-linux.so.2"),
    }[fault]()
    done = box.guarded(*python(f"""
import os
try:
    os.execv('{program}', ['program', 'x' * {200000 if fault == 'size' else 1}])
except OSError:
    open('{box.home}/.own', 'w')
"""))
    assert (box.home / ".own").exists(), done.stderr


@pytest.mark.parametrize("abi, said, writes, truncates", [
    (0, "without Landlock", True, True), (1, "can still truncate", False, True),
    (2, "can still truncate", False, True), (3, None, False, False), (4, None, False, False)])
def test_an_older_kernel_is_used_and_its_gaps_are_named(each_user, listener, abi, said, writes,
                                                        truncates):
    needs_landlock(abi)
    box = each_user
    box.policy(CONFINED + f"landlock-abi {abi}\ndisable supervisor")
    notes = box.write(box.home / "notes", "text")
    done = agent_runs(box, *python(f"import os; os.truncate('{notes}', 0)"))
    warnings = re.findall("^shimgate: warning.*", done.whole_stderr, re.MULTILINE)
    assert [said in line for line in warnings] == ([True] if said else [])
    assert (notes.read_text() == "") == truncates
    agent_runs(box, *writing(box.home / "x"))
    assert (box.home / "x").exists() == writes
    for protocol in CONNECT:
        assert "PermissionError" in agent_runs(box, *connecting(listener, protocol)).stderr
    assert not listener.was_reached()


@pytest.mark.parametrize("abi", [0, 1, 2])
def test_the_first_abi_moves_no_file_and_says_so(box, abi):
    needs_landlock(abi)
    box.policy(CONFINED + f"landlock-abi {abi}\ndisable supervisor")
    box.write("folder/marker", "")
    done = agent_runs(box, *python("import os; os.rename('folder/marker', 'marker')"))
    assert box.marker.exists() == (abi != 1)
    assert ("cannot move files" in done.whole_stderr) == (abi == 1)


@pytest.mark.parametrize("lines, starts", [
    ("landlock-abi 2\nrequire landlock 3", False), ("require supervisor", True),
    ("require supervisor\ndisable supervisor", False),
    ("landlock-abi 1\nrequire landlock 1", True), ("require seccomp", True)])
def test_require(each_user, lines, starts):
    each_user.policy(CONFINED + lines)
    done = each_user.guarded(*writing(each_user.marker))
    assert each_user.marker.exists() == starts
    assert ("shimgate: the policy requires" in done.stderr) != starts


def test_one_line_lets_a_test_talk_to_its_own_server(each_user, listener):
    box = each_user
    box.policy(CONFINED)
    assert "PermissionError" in agent_runs(box, *python(OWN_SERVER)).stderr
    box.policy(CONFINED + "grant-all loopback")
    assert agent_runs(box, *python(OWN_SERVER)).stdout == "hello\n"
    assert "ConnectionRefused" in agent_runs(box, *connecting(listener)).stderr
    assert not listener.was_reached()


def test_a_test_reaches_a_server_that_it_starts_as_a_program(each_user):
    each_user.policy(CONFINED + "grant-all loopback")
    done = agent_runs(each_user, *python(f"""
import socket, subprocess
server = socket.create_server(('127.0.0.1', 0))
subprocess.check_call({python('')[:-1]!r} + [{CONNECT['tcp']!r}.format(server.getsockname()[1])])
print(server.accept()[1][0])
"""))
    assert done.stdout == "127.0.0.1\n", done.stderr
