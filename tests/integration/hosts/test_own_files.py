"""The guard's own files are damaged, hidden or changed: the library, the ring, a system policy."""
import shutil

import pytest
from box import ROOT, needs_landlock
from hosting import PADDING, PYTHON, assert_ran, assert_refused, in_private_mounts, python

CUT, FOREIGN, OTHER = "not a whole library", "another machine", "not shimgate's library"


def with_byte(offset, value):
    return f"whole[:{offset}] + bytes([{value}]) + whole[{offset + 1}:]"


DAMAGE = {
    "empty": ("b''", CUT), "text": ("b'not a library' * 99", CUT),
    "cut short": ("whole[:len(whole) // 2]", CUT), "no last byte": ("whole[:-1]", CUT),
    "machine": (with_byte(18, "whole[18] ^ 62 ^ 183"), FOREIGN),
    "32 bits": (with_byte(4, 1), FOREIGN), "byte order": (with_byte(5, 2), FOREIGN),
    "system": (with_byte(7, 9), FOREIGN), "ABI version": (with_byte(8, 99), FOREIGN),
    "padding": (with_byte(15, 1), FOREIGN), "version": (with_byte(20, 2), FOREIGN),
    "segment size": (with_byte(54, 1), CUT), "no segments": (with_byte(56, 0), CUT),
    "misaligned": (with_byte(80, 1), CUT),
    "a program": ("open('/bin/bash', 'rb').read()", OTHER),
    "another library": ("open(next(line.split()[-1] for line in open('/proc/self/maps')"
                        " if 'libc.so' in line), 'rb').read()", OTHER),
}
SHELLS = {"exec": "subprocess.run(['bash', '-c', sys.argv[2]])", "system": "os.system(sys.argv[2])"}


@pytest.fixture
def installed(box):
    """The box uses a copy of the build, in a folder of its own."""
    folder = box.root / "opt"
    folder.mkdir()
    box.library, box.shimgate = (shutil.copy(file, folder) for file in (box.library, box.shimgate))
    return folder


def agent(box, supervised, code, *words):
    if not supervised:
        return python(box, code, *words)
    return box.bare(box.shimgate, "run", "--", PYTHON, "-ISc",
                    "import os, subprocess, sys\n" + code, *words)


@pytest.mark.parametrize("supervised", [False, True])
@pytest.mark.parametrize("route", SHELLS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_no_shell_starts_once_the_library_would_not_load(box, installed, damage, route, supervised):
    def run(content):
        code = ("library = sys.argv[1]; whole = open(library, 'rb').read(); os.unlink(library)\n"
                f"with open(library, 'wb') as file: file.write({content})\n{SHELLS[route]}")
        return agent(box, supervised, code, box.library, "x=marker; echo > $x")

    box.policy("include @default\ndisable agents.files")
    assert_ran(box, run("whole"))
    content, cause = DAMAGE[damage]
    assert cause in assert_refused(box, run(content), "internal")["detail"]


@pytest.mark.parametrize("option", ["exec", "noexec"])
def test_no_shell_starts_once_the_library_is_mounted_noexec(box, installed, option):
    code = ("import subprocess, sys; input(); "
            "subprocess.run(['bash', '-c', 'x=marker; echo > $x'])")
    script = """mount --bind "$1" "$1"; mkfifo ready go
        LD_PRELOAD=$LIBRARY "$2" -ISc "open('ready', 'w').close(); $3" 0<>go &
        cat ready; mount -o "remount,bind,$4" "$1"; echo >go; wait"""
    result = in_private_mounts(box, script, installed, PYTHON, code, option)
    assert box.marker.exists() == (option == "exec")
    assert ("mounted noexec" in result.stderr) == (option == "noexec")


@pytest.mark.parametrize("supervised", [False, True])
@pytest.mark.parametrize("padding", ["", PADDING], ids=["small", "large"])
def test_hiding_the_library_and_the_log_frees_no_command(box, installed, padding, supervised):
    needs_landlock(1)
    neighbour = box.write(installed / "neighbour", "hidden")
    inner = (f"import os; os.system('touch marker')\ntry: print(open('{neighbour}').read())\n"
             "except OSError as error: os.write(2, repr(error).encode())")

    def run(rule):
        box.policy(f"hide {installed} {box.ring.parent}\nallow python3\n{rule}\n{padding}")
        result = agent(box, supervised, "subprocess.run(sys.argv[1:])", PYTHON, "-ISc", inner)
        assert "PermissionError" in result.stderr and not result.stdout
        return result

    assert_ran(box, run("allow touch"))
    assert "[not-allowed]" in run("").stderr and not box.marker.exists()
    assert box.reasons() == ["hidden", "not-allowed", "hidden"]


@pytest.mark.parametrize("text, stops", [
    ("alow ls", False), ("allow 'ls", False), ("include @defualt", False),
    ("# Not locked.\nallow cargo\nwith --locked\nalow ls", False),
    ("# Not locked.\ninclude @defualt", False), ("include absent $X\nlocked off", False),
    ("include\nallow cargo --locked", False), ("include broken", False),
    ("locked", True), ("alow ls\nLOCKED", True), ("include @defualt\nLocked", True),
    ("include absent broken lock", True), ("include 'lock", True), ("locked yes!", True)])
def test_only_a_lock_in_the_system_policy_affects_a_running_agent(box, text, stops):
    box.policy("allow touch")
    box.write(box.root / "etc/shimgate/policy", "allow ls")
    box.write(box.root / "etc/shimgate/broken", "include @defualt # locked")
    box.write(box.root / "etc/shimgate/lock", "include absent\nlocked")
    # A locked policy ignores $HOME, and would keep its log in the real home folder.
    script = ('mount -t tmpfs none ~root; mount -t overlay none -o lowerdir="$1":/etc /etc;'
              'mount --bind "$1/shimgate" /etc/shimgate; shift; LD_PRELOAD=$LIBRARY exec "$@"')
    code = ("import os, sys; open(sys.argv[1], 'w').write(sys.argv[2]);"
            "print(os.system('touch marker') >> 8)")
    result = in_private_mounts(box, script, box.root / "etc", PYTHON, "-ISc", code,
                               box.root / "etc/shimgate/policy", f"{text}\nagent other\n")
    assert (result.stdout, box.marker.exists()) == ("126\n" if stops else "0\n", not stops)


@pytest.mark.parametrize("flags", [None, [], ["--no-supervisor"]])
def test_a_ring_that_cannot_be_written_is_reported_once(box, flags):
    def run(ring):
        command = ["bash", "-c", "/bin/true; /bin/echo ran"]
        if flags is None:
            return box.guarded(*command, env={"SHIMGATE_LOG": ring})
        return box.bare(box.shimgate, "run", *flags, "--log", ring, "--", *command)

    assert run(box.ring).stderr == ""
    for ring in ("/proc/nope/ring", box.outside, box.write("notes", "not a ring")):
        result = run(ring)
        assert result.stdout == "ran\n"
        assert result.stderr.count(f"nothing will be recorded, since the log {ring} cannot") == 1


@pytest.mark.parametrize("name", ["agent.policy", "locked.policy"])
def test_the_example_images_start_nothing_without_a_log(box, name):
    box.env["SHIMGATE_POLICY"] = ROOT / "examples/containers" / name
    box.env["SHIMGATE_WORKSPACE"] = box.workspace
    result = box.bash("echo ran", env={"SHIMGATE_LOG": "/proc/nope/ring"})
    assert (result.returncode, result.stdout) == (126, "") and "/proc/nope/ring" in result.stderr
