"""Terminals: a command's own, the ones that it makes, and the user's others."""
import fcntl
import os
import select
import shutil
import termios
import tty
from pathlib import Path

import pytest
from agents import python
from box import needs_landlock

FREE = "mode full\n"
CONFINED = FREE + "confine writes network\n"
BASH = "/bin/bash"
TYPE = "import fcntl, termios; fcntl.ioctl(0, termios.{}, b'x')"
WRITE = "import os, sys; os.write(os.open(sys.argv[1], os.O_WRONLY | os.O_NOCTTY), b'x')"
RESIZE = ("import fcntl, os, sys, termios\n"
          "fcntl.ioctl(os.open(sys.argv[1], {} | os.O_NOCTTY), termios.TIOCSWINSZ, b'x' * 8)")


class Terminal:
    def __init__(self, box):
        self.master, self.fd = os.openpty()
        self.path = os.ttyname(self.fd)
        tty.setraw(self.fd)
        box.own(self.path)
        # For subprocess: the command's stdin, and its controlling terminal.
        self.as_own = {"stdin": self.fd, "start_new_session": True,
                       "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}

    def shown(self):
        """What was written to it, up to a mark of our own."""
        os.write(self.fd, b"|")
        text = b""
        while not text.endswith(b"|"):
            text += os.read(self.master, 999)
        return text[:-1].decode()

    def was_typed_into(self):
        return bool(select.select([self.fd], [], [], 0)[0] and os.read(self.fd, 9))

    def was_resized(self):
        size = fcntl.ioctl(self.fd, termios.TIOCGWINSZ, bytes(8))
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, bytes(8))
        return any(size)


@pytest.fixture
def terminal(each_user):
    made = Terminal(each_user)
    yield made
    os.close(made.master)
    os.close(made.fd)


@pytest.mark.parametrize("policy", [CONFINED + "grant-all network", CONFINED + "grant-all loopback",
                                    CONFINED, FREE + "confine writes"])
def test_no_command_types_into_its_terminal(each_user, terminal, command, policy):
    each_user.policy(policy)
    for request in ("TIOCSTI", "TIOCLINUX"):
        done = command(each_user, *python(TYPE.format(request)), **terminal.as_own)
        assert "[Errno 13]" in done.stderr and not terminal.was_typed_into()
    each_user.policy(FREE)
    setting = Path("/proc/sys/dev/tty/legacy_tiocsti")
    if not setting.exists() or setting.read_text() == "1\n":
        command(each_user, *python(TYPE.format("TIOCSTI")), **terminal.as_own)
        assert terminal.was_typed_into()


@pytest.mark.parametrize("script", [
    "echo x >$1", "echo x | tee $1", "echo x | dd of=$1", "exec <$1; echo x >$1",
    "exec <$1; echo x >/dev/stdin", "stty -F $1 cols 9", "stty --file=$1 cols 9"])
def test_shells_and_known_tools_leave_another_terminal_alone(each_user, terminal, command, script):
    done = command(each_user, BASH, "-c", script, "-", terminal.path)
    assert "shimgate: refused" in done.stderr
    assert not terminal.shown() and not terminal.was_resized()
    each_user.policy(f"include @default\ngrant-all write {terminal.path}")
    command(each_user, BASH, "-c", script, "-", terminal.path)
    assert terminal.shown() or terminal.was_resized()


@pytest.mark.parametrize("controlling", [True, False])
def test_its_own_terminal_works_by_every_name(each_user, terminal, command, controlling):
    each_user.write("b", "b\n")
    script = "echo a >$1; cp b $1; stty -F $1 cols 9"
    if controlling:
        script = f"exec </dev/null; {script}; echo c | tee /dev/tty"
    done = command(each_user, BASH, "-c", script, "-", terminal.path,
                   **(terminal.as_own if controlling else {"stdin": terminal.fd}))
    assert terminal.shown() == ("a\nb\nc\n" if controlling else "a\nb\n"), done.stderr
    assert terminal.was_resized()


INSIDE = "stty cols 77 && stty size >$(tty) && echo done >marker"
MAKERS = {
    "python3": python("import pty, sys; pty.spawn(['sh', '-c', sys.argv[1]])", INSIDE),
    "script": ["/usr/bin/script", "-qec", INSIDE, "/dev/null"],
    "expect": ["/usr/bin/expect", "-c", f"spawn sh -c {{{INSIDE}}}; expect eof"],
    "tmux": ["/usr/bin/tmux", "-S", "socket", "new", "-d", f"{INSIDE}; tmux wait -S end", ";",
             "wait", "end"],
}


@pytest.mark.parametrize("maker", MAKERS)
def test_a_command_can_make_a_terminal(each_user, command, maker):
    if not shutil.which(maker):
        pytest.skip(f"needs {maker}")
    each_user.policy(CONFINED)
    done = command(each_user, *MAKERS[maker], env={"SHELL": "/bin/sh"}, timeout=20)
    assert each_user.marker.exists(), done.stdout + done.stderr


@pytest.mark.parametrize("line, is_open", [
    ("", False), ("disable outside.terminals", True),
    ("disable outside.terminals\nhide /dev/pts", False),
    ("disable outside.terminals\nisolate-all", False)])
def test_what_keeps_an_interpreter_from_another_terminal(each_user, terminal, command, line,
                                                         is_open):
    needs_landlock(5)
    if "isolate-all" in line and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    each_user.policy(CONFINED + line)
    for code in (WRITE, RESIZE.format("os.O_RDONLY"), RESIZE.format("os.O_ACCMODE")):
        done = command(each_user, *python(code, terminal.path))
        assert bool(terminal.shown() or terminal.was_resized()) == is_open
        assert is_open or "Error: [Errno" in done.stderr


def test_what_is_typed_into_another_terminal_stays_there(each_user, terminal, command):
    read = "import sys; print(open(sys.argv[1], 'rb', 0).read(5))"
    os.write(terminal.master, b"typed")
    done = command(each_user, *python(read, terminal.path))
    assert not done.stdout and f"{terminal.path} is outside" in done.stderr
    assert each_user.reasons() == ["outside-workspace"]
    each_user.policy(f"include @default\ngrant-all write {terminal.path}")
    assert "typed" in command(each_user, *python(read, terminal.path)).stdout


def test_a_terminal_that_a_command_made_opens_by_its_name(each_user, command):
    code = """import os, subprocess, sys
name = os.ttyname(os.openpty()[1])
open(name, "rb")
subprocess.run([sys.executable, "-c", f"open('{name}', 'rb')"], check=True)"""
    assert command(each_user, *python(code)).returncode == 0


def test_hiding_the_terminals_leaves_its_own(each_user, terminal, command):
    each_user.policy(CONFINED + "hide /dev/pts")
    for code in (WRITE, RESIZE.format("os.O_RDONLY")):
        command(each_user, *python(code, "/dev/tty"), **terminal.as_own)
    assert terminal.shown() == "x" and terminal.was_resized()
