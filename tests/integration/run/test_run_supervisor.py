"""The supervisor: execs that the library cannot see."""
import os
import platform
import shutil
import signal
import socket
import subprocess

import pytest
from box import ROOT, needs_landlock, wait_until
from running import BASH, PYTHON, TOUCH, names, run, start, state_of

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
needs_i386 = pytest.mark.skipif(not os.path.exists("/usr/lib32/libc.a"), reason="needs i386 libc")
I386 = ("-static", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
PLAIN = ["--no-supervisor"]
CONFINED = "mode full\nconfine writes network\n"


@pytest.fixture
def starter(compile_c):
    return compile_c("starter", "-static")


@pytest.fixture
def lacking(compile_c):
    return compile_c("lacking")


def facts(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return dict(line.rsplit(None, 1) for line in result.stdout.splitlines())


def check_refusal_and_control(box, *agent):
    box.policy("allow ls\n")
    result = run(box, *agent, TOUCH, "marker")
    assert not box.marker.exists()
    assert result.stderr.count("shimgate: refused `/usr/bin/touch marker`") == 1
    assert "permission denied" in result.stdout.lower()
    box.policy("allow touch\n")
    assert run(box, *agent, TOUCH, "marker").stderr == ""
    assert box.marker.exists()
    assert [(r["verdict"], r["via"], r["argv"]) for r in box.decisions()] == [
        (verdict, "supervisor", [TOUCH, "marker"]) for verdict in ("deny", "allow")]


@pytest.mark.parametrize("steps", ["inherit", "empty", "descriptor", "thread", "orphan",
                                   "undumpable", pytest.param("i386", marks=x86_only)])
def test_judges_what_a_static_agent_starts(each_user, starter, steps):
    check_refusal_and_control(each_user, starter, steps, "--")


def test_judges_an_inline_system_call(each_user, compile_c):
    check_refusal_and_control(each_user, compile_c("starter"), "empty", "--")


@needs_i386
def test_judges_what_a_32_bit_agent_starts(each_user, compile_c):
    check_refusal_and_control(each_user, compile_c("starter", *I386), "empty", "--")


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_judges_what_a_go_agent_starts(box):
    agent = box.root / "agent"
    subprocess.run(["go", "build", "-o", agent, ROOT / "tests/integration/programs/starter.go"],
                   check=True, env={"HOME": str(box.home), **os.environ, "CGO_ENABLED": "0"})
    check_refusal_and_control(box, agent)
    box.policy(CONFINED)
    assert run(box, agent, agent, TOUCH, box.outside / "file").returncode == 99
    assert run(box, agent, agent, TOUCH, "file").returncode == 0


def test_without_it_an_emptied_environment_escapes(box, starter):
    box.policy("allow ls\n")
    run(box, starter, "empty", "--", TOUCH, "marker", flags=PLAIN)
    assert box.marker.exists()


def test_each_decision_has_one_record(each_user, starter):
    each_user.policy(f"allow ls\nallow cat\nallow env\nallow {starter}\n")
    script = (f"ls | cat; x=touch; env $x marker; {starter} -- /bin/ls; {starter} search -- $x a;"
              f"{starter} empty -- {BASH} -c 'ls; cat <(ls)'; eval \"echo >/dev/tcp/127.0.0.1/$$\"")
    run(each_user, BASH, stdin=open(each_user.write("script", script.replace(";", "\n", 5))))
    seen = [(r["verdict"], r["via"], name) for r in each_user.decisions() for name in names([r])]
    assert sorted(seen) == sorted([
        ("allow", "execve", "ls"), ("allow", "execve", "cat"), ("allow", "execve", "env"),
        ("deny", "execvp", "touch"), *[("allow", "execve", "starter")] * 3,
        ("allow", "supervisor", "ls"), ("deny", "supervisor", "touch"),
        ("allow", "supervisor", "bash"), ("deny", "shell-reader", "bash"),
        ("deny", "getaddrinfo", "bash")])
    assert {r["uid"] for r in each_user.records()} == {each_user.uid or os.getuid()}


def test_a_shell_with_no_environment_keeps_its_blocks(each_user, starter, listener):
    script = f"echo >/dev/tcp/127.0.0.1/{listener.port}\ncat <(touch marker)\n"
    each_user.policy("mode full\n")
    run(each_user, starter, "empty", "--", BASH, input=script)
    assert (each_user.marker.exists(), listener.was_reached()) == (False, False)
    assert set(each_user.reasons()) == {"network-redirect", "process-substitution"}
    run(each_user, starter, "empty", "--", BASH, input=script, flags=PLAIN)
    assert (each_user.marker.exists(), listener.was_reached()) == (True, True)


@pytest.mark.parametrize("agent", ["static", "dynamic"])
def test_a_shell_refused_for_its_string_exits_126(each_user, starter, agent):
    each_user.policy("mode full\ndeny bash\n    matching forbidden\n")
    prefix = [starter, "empty", "--"] if agent == "static" else ["env"]
    result = run(each_user, *prefix, BASH, "-c", "touch marker forbidden")
    assert (result.returncode, each_user.marker.exists()) == (126, False)
    assert (result.stderr.count("shimgate:"), each_user.reasons()) == (1, ["denied"])


@pytest.mark.parametrize("flags", [(), ("-static",), pytest.param(I386, marks=needs_i386)])
def test_confines_what_no_library_confined(each_user, starter, compile_c, listener, flags):
    needs_landlock(1)
    outside = str(each_user.outside / "file")
    command = [starter, "empty", "--", compile_c("reach", *flags), listener.port, "inside", outside]
    each_user.policy(CONFINED + "limit-all cpu 77\n")
    assert facts(run(each_user, *command)) == {
        "spare-descriptor": "0", "own-server": "0", "connected": "0", "inside": "1", outside: "0",
        "cpu": "77", "CapPrm:": "0" * 16, "SigBlk:": "0" * 16}
    each_user.policy("mode full\n")
    free = facts(run(each_user, *command))
    assert (free["connected"], free[outside]) == ("1", "1")


@pytest.mark.parametrize("flags", [("-static",), pytest.param(I386, marks=needs_i386)])
def test_gives_a_private_loopback(each_user, starter, compile_c, listener, flags):
    if each_user.bare("unshare", "--map-current-user", "--net", "true").returncode:
        pytest.skip("needs namespaces")
    reach = compile_c("reach", *flags)
    each_user.policy(CONFINED + f"allow {reach}\n    grant loopback\n")
    seen = facts(run(each_user, starter, "--", reach, listener.port,
                     env={"OUTER_NETWORK": os.readlink("/proc/self/ns/net")}))
    assert (seen["own-network"], seen["CapPrm:"]) == ("1", "0" * 16)
    # i386's libc asks for sockets through socketcall, which the filter refuses.
    assert flags == I386 or (seen["own-server"], seen["connected"]) == ("1", "1")
    assert not listener.was_reached()


def test_forged_variables_do_not_lift_confinement(each_user, starter):
    """The agent's own state says that it is free, and a confined one that it needs no more."""
    needs_landlock(1)
    each_user.policy(CONFINED)
    target = each_user.outside / "file"
    write = each_user.write("write.py", f"open('{target}', 'w')")
    for source in ("$SHIMGATE_PROCESS", "$(printenv SHIMGATE_PROCESS)"):
        forged = run(each_user, BASH, "-c", f"echo {source}").stdout.strip().split(",")
        assert forged[1].startswith("pid=") and forged[2].startswith("exec=")
        forge = (f"import os, sys; state = {forged}; state[1:3] = ['pid=%x' % os.getpid()]\n"
                 "import ctypes; libc = ctypes.CDLL(None)\n"
                 "os.environ['SHIMGATE_PROCESS'] = ','.join(state)\n"
                 "words = (ctypes.c_char_p * 3)(*map(os.fsencode, sys.argv[1:]))\n"
                 "ctypes.CDLL('libc.so.6').execv(words[0], words)")
        assert "PermissionError" in run(each_user, PYTHON, "-c", forge, PYTHON, write).stderr
        assert not target.exists()


@pytest.mark.parametrize("prefix", [[], ["setarch", "-R"]], ids=["random", "fixed-addresses"])
def test_an_orphan_keeps_its_ancestry(each_user, starter, prefix):
    each_user.policy(f"allow {starter}\nallow setarch\nallow touch\n    under timeout\n"
                     "allow timeout\n")
    orphan = [*prefix, starter, "orphan", "empty", "--", TOUCH, "marker"]
    run(each_user, starter, "--", "/usr/bin/setarch", *orphan)
    assert not each_user.marker.exists()
    run(each_user, starter, "--", "/usr/bin/timeout", "30", *orphan)
    assert each_user.marker.exists()


@pytest.mark.parametrize("race, command, other", [
    ("race-argument", [TOUCH, "benign"], "marker"),
    ("race-path", ["/usr/bin/uname", "marker"], TOUCH)])
def test_a_rewritten_exec_never_runs(each_user, starter, race, command, other):
    each_user.policy("allow touch benign\n    exactly\nallow uname\n")
    for _ in range(20):
        result = run(each_user, starter, race, "--", *command, env={"OTHER": other, "ROUNDS": 150})
        assert not each_user.marker.exists()
        if "changed" in each_user.reasons():
            break
    assert "changed between the verdict and its start" in result.stderr
    each_user.policy("mode full\n")
    run(each_user, starter, race, "--", *command, env={"OTHER": other, "ROUNDS": 150}, flags=PLAIN)
    assert each_user.marker.exists()


@pytest.mark.parametrize("step", ["fail-first", "signals"])
def test_failed_and_interrupted_execs_do_no_harm(each_user, starter, step):
    each_user.policy("mode full\n")
    each_user.write("no-format", "text", 0o755)
    result = run(each_user, starter, step, "--", "/bin/echo", "ran", env={"ROUNDS": 5})
    assert (result.stdout, result.stderr) == ("ran\n" * 5, "")
    assert names(each_user.decisions()).count("echo") == (5 if step == "signals" else 1005)
    assert not any(record.get("unverified") for record in each_user.decisions())


def test_scripts_the_loader_and_long_arguments(each_user, starter):
    each_user.policy(CONFINED)
    inner = each_user.write("inner", '#!/bin/sh -e\necho "$#"\n', 0o755)
    each_user.write("outer", f"#!{inner} word\n", 0o755)
    loader = [w for w in each_user.bare("ldd", "/bin/sh").stdout.split() if "/ld-" in w][-1]
    for command, count in ((["./inner"], 0), (["./outer", "a"], 3),
                           ([loader, "/bin/sh", "inner"], 0),
                           (["./inner", *["x"] * 100_000], 100_000)):
        result = run(each_user, starter, "empty", "--", *command)
        assert (result.stdout, result.stderr) == (f"{count}\n", "")


@pytest.mark.parametrize("tracer", [["strace", "-f", "-o", "/dev/null"],
                                    ["gdb", "-q", "-batch", "-ex", "run", "--args"]])
def test_tracers_work_and_their_programs_are_judged(each_user, starter, tracer):
    if not shutil.which(tracer[0]):
        pytest.skip(f"needs {tracer[0]}")
    policy = f"confine writes\nallow {tracer[0]}\nallow iconv\nallow {starter}\n"
    command = [BASH, "-c", '"$@"', "-", *tracer, starter, "empty", "--", TOUCH, "marker"]
    each_user.policy(policy)
    run(each_user, *command)
    refused = [record for record in each_user.refusals() if record["via"] != "kernel"]
    assert (each_user.marker.exists(), names(refused)) == (False, ["touch"])
    each_user.policy(policy + f"allow touch\n    under {tracer[0]}\n")
    run(each_user, *command)
    assert each_user.marker.exists()
    assert each_user.decisions()[-1]["unverified"]
    each_user.marker.unlink()
    each_user.policy(policy + "allow touch\nunguarded deny\n")
    assert "a debugger or tracer" in run(each_user, *command).stderr
    assert not each_user.marker.exists()


def test_a_sandbox_with_its_own_namespaces(each_user, starter, compile_c):
    needs_landlock(1)
    sandbox = ["/usr/bin/bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc",
               "/proc", "--bind", each_user.root, each_user.root, "--tmpfs", each_user.temp]
    if not shutil.which("bwrap") or each_user.bare(*sandbox, "true").returncode:
        pytest.skip("needs bubblewrap")
    each_user.policy(CONFINED + "deny touch\nallow bwrap\n    grant unconfined\n")
    files = [str(each_user.temp / "file"), str(each_user.outside / "file"), "/dev/null"]
    # With the library's hook in bubblewrap undone, the supervisor confines its command.
    prefix = [starter, "--", *sandbox, starter, "empty", "--"]
    seen = facts(run(each_user, *prefix, compile_c("reach", "-static"), 9, *files))
    assert [seen[name] for name in files] == ["1", "0", "1"]
    assert run(each_user, *prefix, BASH, "-c", "ls && touch marker").returncode == 126
    assert names(each_user.refusals()) == ["reach", "touch"]


def test_an_agent_that_enters_a_sandbox_itself(each_user, compile_c):
    needs_landlock(1)
    if each_user.bare("unshare", "--map-root-user", "--mount", "true").returncode:
        pytest.skip("needs namespaces")
    agent = """import ctypes, os, sys
libc, uid, gid = ctypes.CDLL("libc.so.6"), os.getuid(), os.getgid()
assert libc.unshare(0x10020000) == 0
for name, text in ("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1"):
    with open(f"/proc/self/{name}", "w") as file:
        file.write(text)
assert libc.mount(b"none", os.environb[b"TMPDIR"], b"tmpfs", 0, None) == 0
words = (ctypes.c_char_p * len(sys.argv))(*map(os.fsencode, sys.argv[1:]))
libc.execve(words[0], words, None)"""
    each_user.policy(CONFINED)
    files = [str(each_user.temp / "file"), str(each_user.outside / "file")]
    seen = facts(run(each_user, PYTHON, "-c", agent, compile_c("reach", "-static"), 9, *files))
    assert [seen[name] for name in files] == ["1", "0"]


def test_background_children_stay_guarded(each_user, starter):
    each_user.policy(f"allow {starter}\nallow mkdir\n")
    gate = each_user.workspace / "gate"
    os.mkfifo(gate, 0o644)
    result = run(each_user, BASH, "-c", f"""echo $PPID
        (read <gate; {starter} empty -- {TOUCH} marker; mkdir done) &>/dev/null &""")
    supervisor = int(result.stdout)
    assert state_of(supervisor)
    gate.write_text("\n")
    wait_until(lambda: state_of(supervisor) is None)
    assert ((each_user.workspace / "done").exists(), each_user.marker.exists()) == (True, False)
    assert names(each_user.refusals()) == ["touch"]


def test_execs_fail_once_the_supervisor_is_dead(each_user):
    each_user.policy("mode full\n")
    script = "touch control; echo $PPID; read; touch marker; exit 3"
    with start(each_user, BASH, "-c", script, stdin=subprocess.PIPE) as process:
        supervisor = int(process.stdout.readline())
        os.kill(supervisor, signal.SIGKILL)
        wait_until(lambda: state_of(supervisor) is None)
        _, errors = process.communicate("\n", timeout=30)
    assert (process.returncode, os.listdir(each_user.workspace)) == (3, ["control"])
    assert "the supervisor has gone" in errors


def test_no_command_can_take_over_from_a_dead_supervisor(each_user):
    each_user.policy("mode full\n")
    agent = f"""import ctypes, os, struct, time
libc = ctypes.CDLL(None, use_errno=True)
supervisor = os.getppid()
print(supervisor, flush=True)
while os.getppid() == supervisor:
    time.sleep(0.01)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7fff0000))
libc.syscall({317 if platform.machine() == "x86_64" else 277}, 1, 8,
             struct.pack("HP", 1, ctypes.addressof(allow)))
print(os.strerror(ctypes.get_errno()))"""
    with start(each_user, PYTHON, "-c", agent) as process:
        os.kill(int(process.stdout.readline()), signal.SIGKILL)
        assert process.stdout.read() == "Device or resource busy\n"


def test_a_command_cannot_open_the_supervisors_memory(each_user):
    each_user.policy("mode full\n" if each_user.uid or os.getuid() else CONFINED)
    probe = f"{PYTHON} -c 'import sys; open(f\"/proc/{{sys.argv[1]}}/mem\")'"
    result = run(each_user, BASH, "-c", f"{probe} $PPID; echo $?; {probe} self; echo $?")
    assert result.stdout.split() == ["1", "0"]


@pytest.mark.parametrize("flags, alterable", [([], False), (PLAIN, True)])
def test_only_the_supervisor_can_write_the_ring(each_user, flags, alterable):
    needs_landlock(1)
    each_user.policy(CONFINED)
    command = f"{PYTHON} -c 'open(\"{each_user.ring}\", \"r+\")'; exit $?"
    result = run(each_user, BASH, "-c", command, flags=flags)
    assert (result.returncode == 0, each_user.reasons()) == (
        alterable, [] if alterable else ["protected"])
    assert names(each_user.decisions())[0] == "python3"


@pytest.mark.parametrize("flags", [("-static",), pytest.param(I386, marks=needs_i386)])
def test_a_refusal_reaches_a_socket_in_a_container(each_user, compile_c, lacking, flags):
    each_user.policy("allow ls\n")
    ours, theirs = socket.socketpair()
    with ours, theirs, each_user.start(lacking, "pidfd_getfd", each_user.shimgate, "run",
                                       compile_c("starter", *flags), "--", TOUCH, "marker",
                                       stderr=theirs) as process:
        assert process.stdout.read() == "exec failed: Permission denied\n"
        assert ours.recv(999, socket.MSG_DONTWAIT).startswith(b"shimgate: refused `/usr/bin/touch")


@pytest.mark.parametrize("feature", ["seccomp", "listener", "ptrace"])
def test_goes_on_with_the_library_unless_the_policy_objects(each_user, lacking, feature):
    command = [lacking, feature, each_user.shimgate, "run", BASH, "-c"]
    each_user.policy("allow mkdir\n")
    result = each_user.bare(*command, "mkdir made; x=touch; $x marker")
    assert "warning: no supervisor" in result.stderr
    assert os.listdir(each_user.workspace) == ["made"]
    each_user.policy("mode full\nrequire supervisor\n")
    assert each_user.bare(*command, "touch marker").returncode == 125
    assert not each_user.marker.exists()
    assert run(each_user, TOUCH, "marker").returncode == 0


def test_audit_mode_records_and_refuses_nothing(each_user, starter):
    each_user.policy("mode audit\n")
    assert run(each_user, starter, "empty", "--", BASH, "-c", "touch marker; exit").stderr == ""
    assert each_user.marker.exists()
    assert [(r["argv"][0], r["enforced"]) for r in each_user.refusals()] == [("touch", False)]


def test_times_what_no_library_started(each_user, starter):
    each_user.policy("allow sleep\n    limit time 1\n")
    assert run(each_user, starter, "empty", "--", "/bin/sleep", "0").returncode == 0
    assert run(each_user, starter, "empty", "--", "/bin/sleep", "50").returncode == 143
    assert names(r for r in each_user.records() if r["type"] == "timeout") == ["sleep"]


def test_a_command_cannot_record_that_something_ran(each_user):
    """The fields are type, verdict and reason, and the rest of a record may be zero."""
    each_user.policy("mode full\n")
    agent = """import ctypes, os, struct
print(os.getpid(), *(ctypes.CDLL(None).prctl(0x53474154, struct.pack("3I", *fields) + bytes(200))
                     for fields in ((0, 0, 0), (2, 2, 0), (4, 2, 0), (0, 2, 1))))"""
    pid, *results = run(each_user, PYTHON, "-c", agent).stdout.split()
    assert results == ["-1", "-1", "-1", "0"]
    assert [(r["pid"], r["verdict"]) for r in each_user.records()[1:]] == [(int(pid), "deny")]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_with_no_capabilities(box, starter):
    box.policy("allow mkdir\nconfine writes network\n")
    hardened = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs",
                box.shimgate, "run", starter, "undumpable", "empty", "--"]
    assert box.bare(*hardened, "/bin/mkdir", "made").stderr == ""
    assert "refused" in box.bare(*hardened, TOUCH, "marker").stderr
    assert os.listdir(box.workspace) == ["made"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_setuid_works_only_beneath_a_privileged_supervisor(each_user):
    program = each_user.root / "id"
    shutil.copy("/usr/bin/id", program)
    os.chown(program, 7, 7)
    program.chmod(0o4755)
    each_user.policy("mode full\n")
    if run(each_user, program, "-u", flags=PLAIN).stdout != "7\n":
        pytest.skip("setuid has no effect here")
    assert run(each_user, program, "-u").stdout == f"{each_user.uid or 7}\n"


def test_a_program_that_cannot_be_read_back_does_not_run(each_user):
    program = each_user.outside / "touch"
    shutil.copy(TOUCH, program)
    program.chmod(0o111)
    each_user.policy("mode full\n")
    result = run(each_user, BASH, "-c", f"{program} marker")
    is_root = not (each_user.uid or os.getuid())
    assert (each_user.marker.exists(), "cannot read" in result.stderr) == (is_root, not is_root)
