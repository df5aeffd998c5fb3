"""Whatever goes wrong, the host lives on and nothing refused becomes allowed."""
import errno
import os
import shutil

import pytest
from hosting import (PADDING, PYTHON, assert_ran, assert_refused, in_private_mounts, keep_busy,
                     messages, python, refused_outcome, refused_until_allowed, start)

ROUTES = ["execve", "execlp", "posix_spawn", "system", "popen"]
CONFINING = "confine writes network"


@pytest.mark.parametrize("settings", ["", CONFINING])
@pytest.mark.parametrize("scenario", ["threads", "signals", "no-malloc", "one-thread",
                                      "passing-threads"])
def test_a_busy_host(box, compile_c, scenario, settings):
    keep_busy(box, compile_c, scenario, 100, settings)


@pytest.mark.parametrize("place", ["small-stack", "handler"])
@pytest.mark.parametrize("route", ROUTES + ["wordexp"])
def test_a_small_stack_under_the_default_policy(box, compile_c, place, route):
    host = compile_c("route_host", "-pthread")
    assert_ran(box, box.guarded(host, place, route, "/bin/touch", "marker"))
    result = box.guarded(host, place, route, "/bin/touch", "../outside/marker")
    assert int(result.stdout) == refused_outcome(route) and not os.listdir(box.outside)
    assert_refused(box, result, "outside-workspace")


@pytest.mark.parametrize("depth, reason", [(8, "denied"), (500, "limit")])
def test_a_small_stack_reads_the_text_of_a_static_shell(box, compile_c, depth, reason):
    shutil.copy(compile_c("plain_spawner", "-static"), box.workspace / "bash")
    box.policy("allow ./bash\ndeny touch")
    text = "echo " + '"$(if echo ' * depth + "$(touch marker)" + '; then :; fi)"' * depth
    result = box.guarded(compile_c("route_host", "-pthread"), "small-stack", "shell-string",
                         "./bash", text)
    assert result.stdout == "126\n"
    assert_refused(box, result, reason)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("role", ["agent", "command"])
@pytest.mark.parametrize("route", ["execve", "posix_spawn", "popen"])
def test_a_host_under_a_sanitizer(box, compile_c, sanitizer, role, route):
    host = compile_c("route_host", "-pthread", f"-fsanitize={sanitizer}")
    argv = [*(["env"] if role == "command" else []), host, "plain", route, "/bin/touch", "marker"]
    if box.bare(host, "plain", route, "/bin/true").returncode:
        pytest.skip("the sanitizer does not work on this kernel")
    result = refused_until_allowed(box, lambda: box.guarded(*argv), f"allow {host}\n{CONFINING}")
    assert result.returncode == 0 and "Sanitizer" not in result.stderr


def test_a_host_with_its_own_asan_defaults_needs_one_option(box, compile_c):
    host = compile_c("route_host", "-pthread", "-fsanitize=address", "-DOWN_ASAN_DEFAULTS")
    refused_until_allowed(box, lambda: box.guarded(
        host, "plain", "execve", "/bin/touch", "marker",
        env={"ASAN_OPTIONS": "verify_asan_link_order=0"}))


@pytest.fixture(params=["before", "after"])
def preloads(request, box, compile_c):
    neighbour = compile_c("neighbour", "-shared", "-fPIC")
    both = [neighbour, box.library][::1 if request.param == "before" else -1]
    return {"LD_PRELOAD": f"{both[0]} {both[1]}"}


def test_a_second_library_still_sees_execve(box, compile_c, preloads):
    argv = [compile_c("route_host", "-pthread"), "plain", "execve", "/bin/touch", "marker"]
    refused_until_allowed(box, lambda: box.guarded(*argv, env=preloads))
    box.policy("allow touch")
    assert box.guarded(*argv, env=preloads).stdout == "neighbour saw /bin/touch\n0\n"


@pytest.mark.parametrize("argv", [["EARLY=1", "true"], ["true"]])
def test_a_second_library_starts_a_program_as_it_loads(box, preloads, argv):
    env = preloads if len(argv) > 1 else {**preloads, "EARLY": "1"}
    result = refused_until_allowed(box, lambda: start(box, *argv, env=env), "allow true")
    assert f"early {-errno.EACCES}" in result.stdout


@pytest.mark.parametrize("limit", ["soft-limit", "hard-limit"])
@pytest.mark.parametrize("padding", ["", PADDING], ids=["small", "large"])
@pytest.mark.parametrize("route", ["execve", "posix_spawn"])
def test_with_no_free_descriptor_a_script_is_still_a_script(box, compile_c, limit, padding, route):
    host = compile_c("route_host", "-pthread")
    box.write("job", "#!/usr/bin/touch marker\n", 0o755)
    rules = f"allow {host}\nallow ./job\n{CONFINING}\n{padding}"

    def run():
        return start(box, host, limit, route, "./job")

    if limit == "soft-limit":
        refused_until_allowed(box, run, rules)
    else:
        box.policy(rules)
        result = run()
        assert not box.marker.exists() and int(result.stdout) < 0
        assert ["no free descriptor" in line for line in messages(result)] == [True]


def test_with_no_free_descriptor_a_shell_is_still_held(box, compile_c):
    host = compile_c("route_host", "-pthread")
    refused_until_allowed(
        box, lambda: box.guarded(host, "soft-limit", "system", "touch", "marker"))


# After the fault, one command must run and another must be refused, here and in a descendant.
BOTH = """
def run(*argv):
    try: return subprocess.run(argv).returncode
    except PermissionError: return 126
run('true')
{}
marker = sys.argv[1]
print(run('true'), run('env', 'true'), run('touch', marker), run('env', 'touch', marker),
      os.system('true; /bin/true') >> 8, os.system('touch ' + marker) >> 8)
"""


def assert_survived(box, result):
    assert (result.returncode, result.stdout) == (0, "0 0 126 126 0 126\n"), result.stderr
    assert not box.marker.exists() and len(messages(result)) == 3


RING = "ring = os.environ['SHIMGATE_LOG']; "
POLICY = "policy = os.environ['SHIMGATE_POLICY']; "
FAULTS = {
    "ring deleted": RING + "os.unlink(ring)",
    "ring's folder deleted": RING + "shutil.rmtree(os.path.dirname(ring))",
    "ring emptied": RING + "os.truncate(ring, 0)",
    "ring cut short": RING + "os.truncate(ring, 5000)",
    "ring scribbled on": RING + "open(ring, 'r+b').write(b'\\xff' * 100000)",
    "ring scribbled on past its name": RING + "os.pwrite(os.open(ring, 1), b'\\xff' * 99999, 32)",
    "ring read-only": RING + "os.chmod(ring, 0o400)",
    "ring is a pipe": RING + "os.unlink(ring); os.mkfifo(ring)",
    "ring is a folder": RING + "os.unlink(ring); os.mkdir(ring)",
    "no file may grow": "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
                        "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
    "working directory deleted": "os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')",
    "workspace deleted": "os.rmdir(os.getcwd())",
    "working directory too deep": "for _ in range(30): os.mkdir('d' * 200); os.chdir('d' * 200)",
    "temp folder deleted": "shutil.rmtree(os.environ['TMPDIR'])",
    "policy loosened": POLICY + "open(policy, 'w').write('mode full')",
    "policy broken": POLICY + "open(policy, 'w').write('nonsense')",
    "policy moved": POLICY + "os.environ['SHIMGATE_POLICY'] = '/absent'",
}


@pytest.mark.parametrize("settings", ["", f"{CONFINING}\n{PADDING}"], ids=["plain", "large"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_mid_run(each_user, fault, settings):
    box = each_user
    box.policy(f"disable agents.files\nallow {{true,env}}\n{settings}")
    box.marker = box.outside / "marker"
    box.own(box.root)
    assert_survived(box, python(box, BOTH.format(FAULTS[fault]), box.marker))


MOUNTS = {
    "no /proc": "mount -t tmpfs none /proc",
    "full disk": 'mount -t tmpfs -o size=4k none "$STATE"; ! cat /dev/zero >"$STATE/fill" 2>&-',
    "disk fills": 'mount -t tmpfs -o size=8k none "$STATE"',
    "read-only disk": 'mount -t tmpfs -r none "$STATE"',
    "working directory deleted": "mkdir gone; cd gone; rmdir ../gone",
    "no home": "unset HOME SHIMGATE_LOG; mount -t tmpfs none /root; mount --bind /dev/null "
               "/etc/passwd",
}


@pytest.mark.parametrize("settings", ["", f"{CONFINING}\n{PADDING}"], ids=["plain", "large"])
@pytest.mark.parametrize("fault", MOUNTS)
def test_a_fault_from_the_start(box, fault, settings):
    box.policy(f"allow {{true,env}}\n{settings}")
    code = "import os, subprocess, sys" + BOTH.format("for _ in range(40): run('true')")
    assert_survived(box, in_private_mounts(
        box, f'{MOUNTS[fault]}; LD_PRELOAD=$LIBRARY exec "$@"', PYTHON, "-ISc", code, box.marker,
        env={"STATE": box.ring.parent}))


def test_errno_is_zero_in_main_though_the_ring_cannot_be_made(box, compile_c):
    table = compile_c("call_table", "-pthread", "-w")
    assert box.guarded(table, "show", env={"SHIMGATE_LOG": "/dev/null/ring"}).returncode == 7


def test_a_closed_stderr_raises_no_signal(box, compile_c):
    box.policy("")
    reader, writer = os.pipe()
    os.close(reader)
    host = box.start(compile_c("route_host", "-pthread"), "plain", "execve", "/bin/touch", "marker",
                     env={"LD_PRELOAD": box.library}, stderr=writer)
    os.close(writer)
    assert int(host.communicate(timeout=60)[0]) == -errno.EACCES


def test_a_stalled_reader_holds_nobody_up(box, compile_c):
    box.env["SHIMGATE_LOG_SIZE"] = "64K"
    box.policy("allow true")
    start(box, "true")
    with box.start(box.shimlog, "--follow", "--json") as reader:
        try:
            code = "for _ in range(300): subprocess.run(['true', *['word ' * 100] * 8], check=True)"
            assert python(box, code).returncode == 0
        finally:
            reader.kill()
    records = box.records()
    lost = sum(record["lost"] for record in records if record["type"] == "gap")
    assert lost > 0 and box.decisions()[-1]["argv"][0] == "true"


@pytest.mark.parametrize("padding", ["", PADDING], ids=["small", "large"])
def test_a_child_that_outlives_the_agent(box, padding):
    code = """
reader, writer = os.pipe()
if not os.fork():
    os.close(writer); os.read(reader, 1); os.execlp('env', 'env', 'touch', 'marker')"""
    refused_until_allowed(box, lambda: python(box, code), f"allow env\n{padding}")
