"""Every way of starting a program is judged, in the agent and in all that it starts."""
import datetime
import errno
import os
import shutil

import pytest
from hosting import (EXEC_ROUTES, PYTHON, SHELL_ROUTES, SPAWN_ROUTES, assert_ran, assert_refused,
                     messages, python, refused_outcome, refused_until_allowed, start)


@pytest.mark.parametrize("setting", ["plain", "clearenv"])
@pytest.mark.parametrize("route", EXEC_ROUTES + SPAWN_ROUTES + SHELL_ROUTES)
def test_c_entry_point(box, compile_c, route, setting):
    host = compile_c("route_host", "-pthread")
    program = "touch" if route.endswith(("p", "pe")) else "/usr/bin/touch"
    result = refused_until_allowed(
        box, lambda: box.guarded(host, setting, route, program, "marker"))
    assert int(result.stdout) == refused_outcome(route)
    record = box.refusals()[0]
    assert record["argv"] == [program, "marker"]
    if route not in SHELL_ROUTES:
        assert record["via"] == route.removeprefix("old-").split("-")[0]


HOSTS = {
    "python-subprocess": [PYTHON, "-c", "import subprocess; subprocess.run(['touch', 'marker'])"],
    "python-no-env": [PYTHON, "-c",
                      "import subprocess; subprocess.run(['touch', 'marker'], env={})"],
    "python-execvp": [PYTHON, "-c", "import os; os.execvp('touch', ['touch', 'marker'])"],
    "python-spawn": [PYTHON, "-c",
                     "import os; os.posix_spawnp('touch', ['touch', 'marker'], {}); os.wait()"],
    "python-system": [PYTHON, "-c", "import os; os.environ.clear(); os.system('touch marker')"],
    "node-spawn": ["node", "-e", "child_process.spawn('touch', ['marker'], "
                                 "{env: {}, stdio: 'inherit'}).on('error', () => {})"],
    "node-exec": ["node", "-e", "child_process.execSync('touch marker', {stdio: 'inherit'})"],
    "perl-system": ["perl", "-e", "system 'touch', 'marker'"],
    "perl-backticks": ["perl", "-e", "$0 = 'x' x 9000; %ENV = (); `touch marker; :`"],
    "awk": ["awk", 'BEGIN { system("touch marker") }'],
    "make": ["make", "-s", "--eval", "all: ; touch marker"],
    "make-shell": ["make", "-s", "--eval", "all: ; touch marker && :"],
    "xargs": ["xargs", "touch", "marker"],
    "find": ["find", ".", "-maxdepth", "0", "-exec", "touch", "marker", ";"],
}


@pytest.mark.parametrize("host", HOSTS)
def test_host_as_the_agent(each_user, host):
    refused_until_allowed(each_user, lambda: each_user.guarded(*HOSTS[host]))


@pytest.mark.parametrize("host", HOSTS)
def test_host_as_a_command(box, host):
    argv = HOSTS[host]
    refused_until_allowed(box, lambda: start(box, *argv), f"allow {argv[0]}\nconfine writes")


def java(box, mechanism, *argv):
    box.write("Start.java", """\
        class Start {
            public static void main(String[] words) throws Exception {
                ProcessBuilder builder = new ProcessBuilder(words).inheritIO();
                builder.environment().clear();
                builder.start().waitFor();
            }
        }""")
    return box.guarded("java", "-XX:TieredStopAtLevel=1",
                       f"-Djdk.lang.Process.launchMechanism={mechanism}", "Start.java", *argv)


@pytest.mark.parametrize("mechanism", ["POSIX_SPAWN", "VFORK", "FORK"])
def test_java(box, mechanism):
    result = refused_until_allowed(box, lambda: java(box, mechanism, "touch", "marker"),
                                   "include @java")
    assert "Permission denied" in result.stderr


def test_the_helper_of_the_jvm_voids_no_grant(box):
    box.marker, rules = box.outside / "marker", "include @java\nconfine writes\nallow perl\n"
    argv = ["perl", "-e", "open F, '>', shift or die $!", box.marker]
    box.policy(f"{rules}grant write {box.outside}")
    assert_ran(box, java(box, "POSIX_SPAWN", *argv))
    box.policy(rules)
    assert "Permission denied" in java(box, "POSIX_SPAWN", *argv).stderr
    assert not box.marker.exists()


@pytest.mark.parametrize("call", ["system(b'touch marker')",
                                  "execlp(b'touch', b'touch', b'marker', None)"])
def test_a_call_that_passes_by_the_hooks_is_judged_at_load(box, call):
    refused_until_allowed(
        box, lambda: python(box, f"import ctypes; ctypes.CDLL('libc.so.6').{call}"))


@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize("text", [
    "env -i $run",
    "env -u LD_PRELOAD -u SHIMGATE_SESSION -u SHIMGATE_PROCESS env $run",
    "unset LD_PRELOAD SHIMGATE_SESSION SHIMGATE_PROCESS SHIMGATE_POLICY; env $run",
    "LD_PRELOAD= SHIMGATE_SESSION=x SHIMGATE_PROCESS=x env $run",
    "env -i env -i sh -c \"$run\"",
    "exec 0<&- 1>&- 3>&-; env $run",
])
def test_the_guard_follows_descendants(box, shell, text):
    refused_until_allowed(
        box, lambda: box.guarded(shell, "-c", text, env={"run": "touch marker"}), "allow env")


@pytest.mark.parametrize("route", ["execve", "posix_spawn", "popen"])
def test_closed_descriptors(box, compile_c, route):
    host = compile_c("route_host", "-pthread")
    refused_until_allowed(box, lambda: box.guarded(host, "closed", route, "/bin/touch", "marker"))


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_other_preloads_of_the_agent_are_kept(box, shell):
    box.policy("allow printenv")
    both = f"libm.so.6:{box.library}"
    text = "printenv LD_PRELOAD; unset LD_PRELOAD; printenv LD_PRELOAD"
    result = box.guarded(shell, "-c", text, env={"LD_PRELOAD": both})
    assert result.stdout.split() == [both, str(box.library)]


def test_a_descendant_cannot_swap_the_policy_or_the_ring(box):
    other_ring = box.outside / "ring"
    loose = {"SHIMGATE_POLICY": box.write("loose", "mode full\n"), "SHIMGATE_LOG": other_ring}
    variables = start(box, "printenv", env=loose).stdout.splitlines()
    swapped = [line for line in variables if line.startswith("SHIMGATE_")]
    assert any(line.startswith("SHIMGATE_SESSION=") for line in swapped)
    before = box.listed("--log", other_ring, "--type", "decision")
    box.policy("allow env")
    assert_refused(box, start(box, "env", *swapped, "env", "touch", "marker"))
    assert box.listed("--log", other_ring, "--type", "decision") == before != []


def test_fields_of_a_record(each_user):
    box = each_user
    box.policy("allow true\ndeny touch")
    began = datetime.datetime.now(datetime.timezone.utc)
    code = """
print(os.getppid(), os.getpid())
print(os.waitpid(os.posix_spawn('/bin/true', ['yes', b'\\xff', ''], {}), 0)[0])
os.chdir('/usr')
os.execv('bin/touch', ['touch', sys.argv[1]])"""
    keeper, agent, child = map(int, python(box, code, box.marker).stdout.split())
    allowed, refused = box.decisions()
    common = {"uid": box.uid or os.getuid(), "enforced": True, "truncated": False,
              "session": allowed["session"]}
    assert allowed.items() >= {
        **common, "verdict": "allow", "reason": "allowed", "rule": f"{box.policy_file}:1",
        "pid": child, "ppid": agent, "cwd": str(box.workspace), "via": "posix_spawn",
        "path": os.path.realpath("/bin/true")}.items()
    assert [os.fsencode(word) for word in allowed["argv"]] == [b"yes", b"\xff", b""]
    assert refused.items() >= {
        **common, "verdict": "deny", "reason": "denied", "rule": f"{box.policy_file}:2",
        "pid": agent, "ppid": keeper, "cwd": "/usr", "via": "execv", "seq": allowed["seq"] + 1,
        "path": "/usr/bin/touch", "argv": ["touch", str(box.marker)]}.items()
    assert began.strftime("%Y-%m-%dT%H:%M:%S") <= allowed["time"] <= refused["time"]
    assert box.ring.stat().st_mode & 0o777 == 0o600
    start(box, "true")
    assert box.decisions()[-1]["session"] != allowed["session"]


def test_each_refusal_is_told_though_argv_is_reused(box):
    box.policy("")
    result = python(box, """
for path, word in ('/usr/bin/touch', 'a'), ('/usr/bin/../bin/touch', 'b'), ('/usr/bin/touch', 'a'):
    try: os.execv(path, ['touch', word])
    except PermissionError: pass""")
    assert len(messages(result)) == len(box.refusals()) == 3


def test_the_policy_sees_all_of_a_long_argv(box):
    box.policy("allow touch\ndeny touch\n  matching needle$")
    code = """
words = ['marker'] * 20000 + ['/' * int(sys.argv[1]) + sys.argv[2]]
try: os.execv('/bin/touch', ['touch', *words])
except OSError as error: print(error.errno)"""
    assert_ran(box, python(box, code, 120 << 10, "hay"))
    assert box.decisions()[-1]["truncated"]
    assert int(python(box, code, 128 << 10, "hay").stdout) == errno.E2BIG
    assert_refused(box, python(box, code, 120 << 10, "needle"), "denied")


@pytest.mark.parametrize("argv", ["None", "(ctypes.c_char_p * 1)()"])
@pytest.mark.parametrize("policy, verdict", [("allow true", "allow"), ("", "deny")])
def test_null_argv_and_envp(box, argv, policy, verdict):
    box.policy(policy)
    result = python(box, f"import ctypes; libc = ctypes.CDLL(None); libc.clearenv()\n"
                         f"libc.execve(b'/bin/true', {argv}, None); sys.exit(3)")
    assert result.returncode == (0 if verdict == "allow" else 3)
    assert [(record["verdict"], record["argv"]) for record in box.decisions()] == [(verdict, [])]


def test_a_shell_is_not_left_to_refuse_itself_once_the_library_is_gone(box):
    library = shutil.copy(box.library, box.outside)
    box.policy("disable agents.files\ndeny sh\n  matching marker")
    code = "os.unlink(sys.argv[1]); os.system(sys.argv[2])"
    assert_refused(box, python(box, code, library, ": >marker", env={"LD_PRELOAD": library}),
                   "denied")
    shutil.copy(box.library, box.outside)
    assert_ran(box, python(box, "os.system(': >mark\"\"er')", env={"LD_PRELOAD": library}))
