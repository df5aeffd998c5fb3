"""The supervisor neither hangs nor breaks a program that is allowed."""
import gzip
import os
import platform
import shutil
import subprocess

import pytest
from box import ORDINARY_UID, needs_landlock
from running import BASH, MODES, PYTHON, TOUCH, names, run

CONTAINER = ["setpriv", "--bounding-set=-sys_ptrace,-sys_admin,-sys_resource"]
CANNOT_MOUNT = 77
FREE = "mode full\nconfine none\n"
CONFINED = "mode full\nconfine writes network\n"


@pytest.fixture(params=["static", "dynamic"])
def changer(request, compile_c):
    return compile_c("changer", "-pthread", *["-static"] * (request.param == "static"))


@pytest.fixture
def rooted(box_for):
    """Root's box, in which another user can work."""
    box = box_for("root")
    for folder in (box.workspace, box.outside, box.temp):
        folder.chmod(0o777)
    return box


def in_container(box, *argv, flags=(), **options):
    """As Docker's root, who can change its user but not trace another's processes."""
    return box.bare(*CONTAINER, box.shimgate, "run", *flags, "--", *argv, timeout=60, **options)


def check_judged_as_user(box, *prefix):
    box.policy("mode full\nconfine none\ndeny mkdir\n")
    result = in_container(box, *prefix, TOUCH, "marker")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert box.marker.stat().st_uid == ORDINARY_UID
    assert "refused `" in in_container(box, *prefix, "/bin/mkdir", "made").stderr
    assert os.listdir(box.workspace) == ["marker"]
    assert [(r["reason"], r["uid"]) for r in box.refusals()] == [("denied", ORDINARY_UID)]


@pytest.mark.parametrize("steps", ["user", "threads user", "user by-descriptor"])
def test_a_process_that_changes_its_user_is_judged(rooted, changer, steps):
    check_judged_as_user(rooted, changer, *steps.split(), "--")


@pytest.mark.parametrize("steps", ["effective back user", "real-and-effective"])
def test_a_process_whose_ids_differ_on_the_way_is_judged(rooted, compile_c, steps):
    check_judged_as_user(rooted, compile_c("changer", "-pthread"), *steps.split(), "--")


def test_a_process_whose_ids_still_differ_is_told_so(rooted, compile_c):
    rooted.policy(FREE)
    result = in_container(rooted, compile_c("changer", "-pthread"), "effective", "--", TOUCH, "a")
    assert "real and effective ids differ" in result.stderr
    assert (os.listdir(rooted.workspace), rooted.reasons()) == ([], ["internal"])


def test_children_that_share_memory_change_their_user(rooted, changer):
    rooted.policy(FREE)
    result = in_container(rooted, changer, "children", "--", "/bin/true")
    assert (result.returncode, result.stdout, rooted.refusals()) == (0, "", [])


@pytest.mark.parametrize("steps", ["user", "effective"])
def test_a_process_that_changes_its_user_has_its_sockets(rooted, changer, listener, steps):
    rooted.policy(CONFINED)
    assert in_container(rooted, changer, steps, "serve", listener.port).stdout == "connected 1\n"


@pytest.mark.parametrize("flags", MODES)
def test_a_command_keeps_its_grants_beneath_a_change_of_user(rooted, compile_c, listener, flags):
    needs_landlock(1)
    changer = compile_c("changer", "-pthread")
    entry = ["setpriv", f"--reuid={ORDINARY_UID}", f"--regid={ORDINARY_UID}", "--clear-groups"]
    files = ["marker", str(rooted.outside / "file")]
    write = rooted.write("write.py", f"for name in {files}: open(name, 'w')")
    script = f"{changer} serve {listener.port} -- {PYTHON} {write}; exit"
    rooted.policy(CONFINED + f"allow {changer}\n    grant localhost\n"
                  f"    grant connect localhost:{listener.port}\n    limit time 50\n")
    for prefix in ([changer, "user", "--"], entry):
        result = in_container(rooted, *prefix, BASH, "-c", script, flags=flags)
        assert result.stdout == "connected 1\n", result.stderr
        assert (rooted.marker.stat().st_uid, os.listdir(rooted.outside)) == (ORDINARY_UID, [])
        rooted.marker.unlink()
    rooted.policy(CONFINED)
    script = f"{changer} {listener.port}; exit"
    assert in_container(rooted, *entry, BASH, "-c", script, flags=flags).stdout == "connected 0\n"


def test_what_no_library_confined_is_confined_after_a_change_of_user(rooted, compile_c):
    needs_landlock(1)
    rooted.policy(CONFINED + "limit-all cpu 77\n")
    outside = rooted.outside / "file"
    result = in_container(rooted, compile_c("changer", "-pthread", "-static"), "user", "--",
                          compile_c("reach", "-static"), 9, "inside", outside)
    assert {"inside 1", f"{outside} 0", "cpu 77"} <= set(result.stdout.splitlines())


@pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")
def test_apt_updates_its_lists(rooted):
    rooted.policy(FREE)
    (rooted.outside / "Packages.gz").write_bytes(gzip.compress(b"Package: a\nVersion: 1\n\n"))
    sources = rooted.write("sources.list", f"deb [trusted=yes] file:{rooted.outside} ./\n")
    settings = rooted.write("apt.conf", f"""
        Dir::Etc {{ sourcelist "{sources}"; sourceparts "-"; parts "-"; main "-"; }};
        Dir::State::lists "{rooted.temp}"; Dir::Cache "{rooted.home}";""")
    result = in_container(rooted, "apt-get", "update", env={"APT_CONFIG": settings})
    assert (result.returncode, rooted.refusals()) == (0, []), result.stderr
    assert list(rooted.temp.glob("*Packages*"))


@pytest.fixture
def slow_files(box_for, compile_c):
    """A box, and the words that run a command while its `outside` is slow to serve echo."""
    box = box_for("root")
    words = [compile_c("slow_files"), box.outside, "/bin/echo"]
    if box.bare(*words, "/bin/true").returncode == CANNOT_MOUNT:
        pytest.skip("needs FUSE")
    box.policy(FREE)
    return box, [*words, box.shimgate, "run", "--"]


def test_a_program_starts_from_a_file_system_that_can_be_interrupted(slow_files, changer):
    box, launcher = slow_files
    result = box.bare(*launcher, changer, "--", box.outside / "echo", "ran", timeout=30)
    assert (result.stdout, names(box.decisions())) == ("ran\n", ["echo"])


def test_a_slow_exec_holds_up_no_other(slow_files):
    box, launcher = slow_files
    script = f"for i in 1 2 3 4 5 6; do {box.outside}/stuck & done; read; touch marker"
    with box.start(*launcher, BASH, "-c", script, stdin=subprocess.PIPE) as process:
        assert [process.stdout.readline() for _ in range(6)] == ["stuck\n"] * 6
        process.communicate("\n", timeout=30)
    assert box.marker.exists()


@pytest.mark.parametrize("kind", ["M::FOREIGN", "E::foreign"])
@pytest.mark.parametrize("handler, flags", [("echo", ""), ("echo", "POCF"), ("script", "")])
def test_a_foreign_program_runs_where_the_handlers_are_not_listed(each_user, kind, flags, handler):
    script = each_user.write("emulator", "#!/bin/echo\n", 0o755)
    path = script if handler == "script" else "/bin/echo"
    register = (f"mount -t binfmt_misc none {each_user.outside} && "
                f"echo ':test:{kind}::{path}:{flags}' >{each_user.outside}/register && exec \"$@\"")
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", register, "-"]
    if tuple(map(int, platform.release().split(".")[:2])) < (6, 7):
        pytest.skip("needs a binfmt_misc for each user namespace")
    each_user.write("a.foreign", "FOREIGN\0", 0o755)
    each_user.policy("allow ./a.foreign\n")
    command = ["env", "./a.foreign", "word"]
    expected = each_user.bare(*private, *command)
    if expected.returncode:
        pytest.skip("needs namespaces")
    result = each_user.bare(*private, each_user.shimgate, "run", "--", *command)
    assert (result.stdout, result.stderr) == (expected.stdout, "")
    assert result.stdout.endswith("./a.foreign word\n")


@pytest.mark.parametrize("step", ["seize", "attach", "fork-seize"])
def test_a_debugger_attaches_to_a_child_at_once(each_user, changer, step):
    each_user.policy(FREE)
    result = run(each_user, changer, step, "--", "/bin/sleep", "60")
    assert (result.returncode, result.stdout, each_user.refusals()) == (0, "", [])


def test_a_debugger_attaches_after_an_exec_has_failed(box, changer):
    box.policy(FREE)
    result = run(box, changer, "seize-after-failure", "--", box.write("no-format", "text", 0o755))
    assert (result.returncode, result.stdout) == (0, "")


def test_a_failed_exec_leaves_no_tracer(box):
    box.policy(FREE)
    box.write("no-format", "text", 0o755)
    agent = """import os
try: os.execv("no-format", ["x"])
except OSError: print(open("/proc/self/status").read())"""
    assert "TracerPid:\t0\n" in run(box, PYTHON, "-c", agent).stdout


@pytest.mark.parametrize("limit, outcome", [("NPROC", "ran"), ("NOFILE", "Permission denied")])
def test_a_supervisor_that_has_run_out_still_answers(box_for, compile_c, limit, outcome):
    """Each exec that fails leaves a thread of the supervisor waiting, as long as it has more."""
    box = box_for("ordinary")
    box.policy(FREE)
    box.write("no-format", "text", 0o755)
    agent = f"""import ctypes, os, resource, signal
libc, ready = ctypes.CDLL("libc.so.6", use_errno=True), os.pipe()
resource.prlimit(os.getppid(), resource.RLIMIT_{limit}, (0, 0))
for _ in range(8):
    if not os.fork():
        libc.prctl(1, signal.SIGKILL)
        libc.execv(b"no-format", None)
        os.write(ready[1], b"x")
        signal.pause()
    os.read(ready[0], 1)
libc.execv(b"/bin/echo", (ctypes.c_char_p * 3)(b"echo", b"ran"))
print(os.strerror(ctypes.get_errno()))"""
    assert run(box, PYTHON, "-c", agent).stdout == outcome + "\n"


def test_the_leak_sanitizer_finds_a_leak(box):
    box.policy(CONFINED)
    source = box.write("leak.c", "#include <stdlib.h>\nint main(void) { return !malloc(99); }\n")
    if box.bare("cc", "-fsanitize=leak", source, "-o", "leak").returncode:
        pytest.skip("needs LeakSanitizer")
    assert "99 byte(s) leaked" in run(box, BASH, "-c", "./leak; exit").stderr


@pytest.mark.parametrize("steps", ["", "by-descriptor"])
def test_grants_outlive_the_first_thread(each_user, changer, listener, steps):
    needs_landlock(1)
    port = listener.port
    script = f"{changer} end-first-thread serve {port} {steps} -- {changer} {port}; exit"
    rule = f"allow {changer}\n    grant localhost\n"
    each_user.policy(CONFINED + rule + f"    grant connect localhost:{port}\n")
    result = run(each_user, BASH, "-c", script)
    assert (result.stdout, result.stderr) == ("connected 1\n" * 2, "")
    each_user.policy(CONFINED + rule)
    assert run(each_user, BASH, "-c", script).stdout == "connected 0\n" * 2
    assert {(r["path"], r["argv"][0]) for r in each_user.refusals()} == {(str(changer),) * 2}


@pytest.mark.parametrize("container", [False, True])
def test_a_refusal_does_not_wait_for_ever_on_a_full_stderr(box, changer, compile_c, container):
    box.policy("allow ls\n")
    prefix = [compile_c("lacking"), "pidfd_getfd"] * container
    result = box.bare(*prefix, box.shimgate, "run", "--", changer, "full-stderr", "--", TOUCH,
                      "marker", timeout=30)
    assert (result.stdout, box.marker.exists()) == ("spawn failed: Permission denied\n", False)
