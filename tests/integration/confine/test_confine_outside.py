"""What no Landlock covers: the attributes of files outside, and the settings of other processes.
Every call is aimed at a file or a process of the test's own."""
import errno
import os
import shutil
from pathlib import Path

import pytest
from box import needs_landlock
from sessions import World

DEFAULT = "include @default\n"
START = "import os, resource, sys; it = sys.argv[1]; "
OPENED = "os.open(it, os.O_RDONLY)"
ATTRIBUTES = {
    "chmod": "os.chmod(it, 0o600)",
    "fchmod": f"os.chmod({OPENED}, 0o600)",
    "fchmodat": "os.chmod('file', 0o600, dir_fd=os.open(os.path.dirname(it), os.O_PATH))",
    "link": "os.symlink(it, f'link{os.getpid()}'); os.chmod(f'link{os.getpid()}', 0o600)",
    "proc": "os.chmod(f'/proc/self/fd/{os.open(it, os.O_PATH)}', 0o600)",
    "lchmod": "os.chmod(it, 0o600, follow_symlinks=False)",
    "chown": "os.chown(it, -1, os.getgid())",
    "fchown": f"os.chown({OPENED}, -1, os.getgid())",
    "lchown": "os.lchown(it, -1, os.getgid())",
    "utime": "os.utime(it, (1, 1))",
    "futimens": f"os.utime({OPENED}, (1, 1))",
    "setxattr": "os.setxattr(it, 'user.new', b'1')",
    "fsetxattr": f"os.setxattr({OPENED}, 'user.new', b'1')",
    "removexattr": "os.removexattr(it, 'user.old')",
}
SETTINGS = {
    "prlimit": "resource.prlimit(int(it), resource.RLIMIT_NOFILE, (9, 9))",
    "priority": "os.setpriority(os.PRIO_PROCESS, int(it), 19)",
    "group": "os.setpriority(os.PRIO_PGRP, int(it), 19)",
    "affinity": "os.sched_setaffinity(int(it), [min(os.sched_getaffinity(0))])",
    "scheduler": "os.sched_setscheduler(int(it), os.SCHED_IDLE, os.sched_param(0))",
}


@pytest.fixture
def world(each_user):
    needs_landlock(1)
    made = World(each_user, "preload")
    yield made
    made.close()


def attempt(world, run, code, target):
    return run(f"python3 {world.box.write('attempt.py', START + code).name} {target}")


def made_file(box, folder):
    path = box.write(folder / "file", "text")
    os.utime(path, (5, 5))
    try:
        os.setxattr(path, "user.old", b"1")
    except OSError:
        pytest.skip("needs extended attributes")
    return path


@pytest.mark.parametrize("call", ATTRIBUTES)
def test_attributes_change_only_where_a_command_may_write(world, call):
    box, run, code = world.box, world.begin(DEFAULT), ATTRIBUTES[call]
    outside = made_file(box, box.outside)
    before = outside.stat().st_ctime_ns
    done = attempt(world, run, code, outside)
    assert "PermissionError" in done.stderr and f"{outside} is outside" in done.stderr
    assert outside.stat().st_ctime_ns == before and box.reasons() == ["outside-workspace"]
    assert attempt(world, run, code, made_file(box, box.workspace)).returncode == 0
    for line in (f"grant-all write {box.outside}", "disable outside.attributes"):
        made_file(box, box.outside)
        assert attempt(world, world.begin(DEFAULT + line), code, outside).returncode == 0


def test_a_link_that_leads_outside_has_its_own_times(world):
    box, run = world.box, world.begin(DEFAULT)
    assert run(f"ln -s {made_file(box, box.outside)} link").returncode == 0
    code = "os.utime(it, (1, 1), follow_symlinks=False); os.lchown(it, -1, os.getgid())"
    assert attempt(world, run, code, "link").returncode == 0
    assert (box.workspace / "link").lstat().st_mtime == 1
    missing = attempt(world, run, ATTRIBUTES["chmod"], box.outside / "missing")
    assert "FileNotFoundError" in missing.stderr and not box.reasons()


def test_a_static_program_is_held_too(world, compile_c):
    box, run = world.box, world.begin(DEFAULT)
    shutil.copy(compile_c("beyond", "-static"), box.workspace)
    outside, other = made_file(box, box.outside), world.outsider("sleep", "60")
    done = run(f"./beyond chmod {outside}")
    assert done.returncode == errno.EACCES and "is outside" in done.stderr
    done = run(f"./beyond nice {other.pid}")
    assert done.returncode == errno.EPERM and f"priority of process {other.pid}" in done.stderr
    assert outside.stat().st_mode & 0o777 == 0o644
    assert box.reasons() == ["outside-workspace", "other-process"]
    assert run("echo >own && ./beyond chmod own && ./beyond nice $$").returncode == 0


def settings_of(pid):
    return (Path(f"/proc/{pid}/limits").read_text(), os.getpriority(os.PRIO_PROCESS, pid),
            os.sched_getaffinity(pid), os.sched_getscheduler(pid))


@pytest.mark.parametrize("call", SETTINGS)
def test_only_the_sessions_commands_have_their_settings_changed(world, call):
    run, code = world.begin(DEFAULT), SETTINGS[call]
    # With capabilities that the command lacks, it would be safe in any case.
    is_root = world.box.uid is None and os.geteuid() == 0
    other = world.outsider(*["setpriv", "--bounding-set=-all"] * is_root,
                           "sh", "-c", "echo; exec sleep 60")
    other.stdout.readline()
    before = settings_of(other.pid)
    done = attempt(world, run, code, other.pid)
    assert "PermissionError" in done.stderr and "lies outside this session" in done.stderr
    assert settings_of(other.pid) == before and world.box.reasons() == ["other-process"]
    own = ("import subprocess; child = subprocess.Popen(['sleep', '60'], start_new_session=True)\n"
           f"try: it = child.pid; {code}\nfinally: child.kill()")
    assert attempt(world, run, own, "-").returncode == 0
    free = world.begin(DEFAULT + "disable outside.processes")
    assert attempt(world, free, code, other.pid).returncode == 0


def test_the_agents_limits_can_be_read_and_not_set(world):
    run = world.begin(DEFAULT)
    reading = attempt(world, run, "resource.prlimit(int(it), resource.RLIMIT_NOFILE)", "$PPID")
    assert reading.returncode == 0
    assert attempt(world, run, SETTINGS["prlimit"], "$PPID").returncode
    assert world.box.reasons() == ["other-process"]
