"""Caches that the user has moved, and the devices and /proc entries of GPU runtimes."""
import subprocess

import pytest

from box import needs_landlock

GO_PROJECT = {"go.mod": "module app\n", "main.go": "package main\nfunc main() { println(1) }\n"}


def writes(path):
    return f"python3 -c 'open(\"{path}\", \"w\").write(\"1\")'"


@pytest.mark.parametrize("variable, below", [("XDG_CACHE_HOME", "go-build"), ("GOCACHE", "")])
def test_a_moved_cache_beneath_a_runner(project, variable, below):
    project.needs("go", "make")
    project.write({**GO_PROJECT, "Makefile": "all:\n\tgo list .\n"})
    project.env[variable] = project.box.outside / "new"
    assert project.run("make -s", starts="go") == "app\n"
    assert (project.box.outside / "new" / below / "README").exists()


def test_a_moved_cache_opens_nothing_else(project):
    needs_landlock(1)
    outside = project.box.outside
    project.box.policy("include @default\nallow python3\n grant write ~/.cache/tool/")
    project.attempt(f"XDG_CACHE_HOME={outside} {writes(outside / 'tool/own')}")
    assert not (outside / "tool").exists()
    project.env["XDG_CACHE_HOME"] = outside
    project.attempt(f"{writes(outside / 'tool/kept')}; {writes(outside / 'other')}")
    assert (outside / "tool/kept").exists() and not (outside / "other").exists()


@pytest.mark.parametrize("value", ["{home}", "{home}/..", "/", "relative"])
def test_a_variable_cannot_move_a_cache_over_the_home_folder(box, value):
    def places(**env):
        return box.check("-c", "go version", env=env)["commands"][0]["plan"]["writes"]
    assert places(GOCACHE=value.format(home=box.home)) == places() != places(GOCACHE=box.outside)


def test_rules_follow_a_moved_folder(box):
    moved = {"npm_config_cache": box.outside, "CARGO_HOME": box.outside}
    for command, before, after in [(f"{box.outside}/_npx/1/tool", "deny", "allow"),
                                   (f"cat {box.outside}/credentials.toml", "allow", "deny")]:
        assert box.check("-c", command)["verdict"] == before
        assert box.check("-c", command, env=moved)["verdict"] == after


@pytest.mark.parametrize("line, cause", [
    ("moved ~/.tool", "FOLDER VARIABLE"), ("moved ~/{a,b} X", "one folder"),
    ("moved ~/a* X", "wildcard")])
def test_a_wrong_moved_line_is_explained(box, line, cause):
    box.policy(line)
    result = box.bare(box.shimgate, "check", "-c", ":")
    assert result.returncode == 2 and cause in result.stderr


def test_a_grant_is_not_void_beneath_one_on_a_folder_above(box):
    box.policy(f"confine writes\nallow make\n grant write {box.outside}\n"
               f"allow touch\n grant write {box.outside}/cache/")
    box.write("Makefile", f"all:\n\ttouch {box.outside}/cache/made\n")
    assert box.bash("make; true").returncode == 0 and (box.outside / "cache/made").exists()
    assert [d["grant_void"] for d in box.decisions() if d["path"].endswith("touch")] == [False]


NAME_A_THREAD = """
import os, threading
path = f"/proc/self/task/{threading.get_native_id()}/comm"
os.write(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), b"cuda-worker")
print(open(path).read().strip())
"""


def test_a_program_names_its_threads(project):
    project.write({"name.py": NAME_A_THREAD})
    assert project.run("python3 name.py", starts="python") == "cuda-worker\n"


def test_so_does_a_program_beneath_a_runner(box_for):
    box = box_for("ordinary")
    box.write("name.py", NAME_A_THREAD)
    box.write("Makefile", "all:\n\tpython3 name.py\n")
    assert box.bash("make -s; true").stdout == "cuda-worker\n"


def test_the_kernels_settings_stay_closed(project):
    needs_landlock(1)
    opens = "python3 -c 'import os; os.open(\"/proc/sys/kernel/core_pattern\", os.O_WRONLY)'"
    assert "Error" in project.attempt(opens).stderr


OPEN_ENTRIES = """
import os, sys
for name in "mem", f"task/{sys.argv[1]}/mem", "fd/1", "cwd/new", "oom_score_adj":
    try:
        os.open(f"/proc/{sys.argv[1]}/{name}", os.O_WRONLY | os.O_CREAT)
        print(os.path.basename(name))
    except PermissionError:
        pass
"""
# Lets any process trace it, so that Yama is not what refuses.
BYSTANDER = ("import ctypes, sys; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1));"
             "print(file=sys.stderr, flush=True); sys.stdin.read()")


def test_another_process_keeps_its_memory_and_its_files(box_for):
    needs_landlock(1)
    box = box_for("ordinary")
    box.write("opens.py", OPEN_ENTRIES)
    with box.write(box.outside / "output", "").open("w") as output, box.start(
            "python3", "-c", BYSTANDER, stdin=subprocess.PIPE, stdout=output,
            cwd=box.outside) as other:
        other.stderr.readline()
        command = f"python3 opens.py {other.pid}; true"
        assert box.bash(command).stdout.split() == ["oom_score_adj"]
        assert box.bare("bash", "-c", command).stdout.split() == [
            "mem", "mem", "1", "new", "oom_score_adj"]


# The devices are mocks: /dev/null under their names, in a private /dev.
MOCK_DEVICES = """
mkdir dev && mount -t tmpfs none dev && mkdir dev/dri
for name in null nvidiactl nvidia0 nvidia-uvm kfd dri/renderD128 other; do
    mknod -m 666 dev/$name c 1 3
done
mount --bind dev /dev
LD_PRELOAD=$1 exec bash -c "$2"
"""
OPEN_DEVICES = """#!/usr/bin/python3
import os
for name in "nvidiactl nvidia0 nvidia-uvm kfd dri/renderD128 other".split():
    try:
        os.open("/dev/" + name, os.O_RDWR)
    except PermissionError:
        print("closed:", name)
"""


@pytest.mark.parametrize("command", ["nvidia-smi -L", "python3 gpu.py", "./gpu.py", "make -s"])
def test_gpus_open(box_for, command):
    needs_landlock(1)
    box = box_for("root")
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    box.write("gpu.py", OPEN_DEVICES, 0o755)
    box.write("Makefile", "all:\n\t./gpu.py\n")
    box.write(box.outside / "nvidia-smi", OPEN_DEVICES, 0o755)
    result = box.bare("unshare", "--mount", "sh", "-ec", MOCK_DEVICES, "sh", box.library,
                      command + "; true", env={"PATH": f"{box.outside}:{box.env['PATH']}"})
    assert result.stdout == "closed: other\n", result.stderr
