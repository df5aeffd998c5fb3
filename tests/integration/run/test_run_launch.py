"""shimgate run as a launcher: statuses, signals, terminals, PID 1 and the library."""
import fcntl
import os
import pty
import select
import shutil
import signal
import subprocess
import termios

import pytest
from box import BUILD, wait_until
from running import BASH, MODES, PYTHON, run, start, state_of

each_mode = pytest.mark.parametrize("flags", MODES, ids=["supervised", "plain"])

COUNT_SIGNALS = """
import signal, sys
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGWINCH}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGTERM:
    print("got", number.name, flush=True)
sys.exit(7)
"""


class Terminal:
    """A program that leads a session on a new pseudo-terminal."""

    def __init__(self, box, *argv):
        self.master, slave = pty.openpty()
        self.seen = ""
        self.process = box.start(*argv, stdin=slave, stdout=slave, stderr=slave,
                                 start_new_session=True, env={"PS1": "prompt>", "TERM": "dumb"},
                                 preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        self.process.kill()
        self.process.wait()

    def type(self, text, expect):
        """Returns what came before `expect`."""
        os.write(self.master, text.encode())
        while expect not in self.seen:
            assert select.select([self.master], [], [], 30)[0], self.seen
            self.seen += os.read(self.master, 4096).decode()
        before, self.seen = self.seen.split(expect, 1)
        return before


@each_mode
@pytest.mark.parametrize("argv, status", [
    ([BASH, "-c", "exit 0"], 0), ([BASH, "-c", "exit 42"], 42),
    ([BASH, "-c", "kill -TERM $$"], 143), ([BASH, "-c", "kill -KILL $$"], 137),
    (["no-such-program"], 127), (["/etc/passwd"], 126), ([], 125)])
def test_exits_as_the_command_does(box, flags, argv, status):
    assert run(box, *argv, flags=flags).returncode == status


@each_mode
def test_runs_a_file_with_no_interpreter_line(box, flags):
    box.write("plain", 'echo "got $1"\n', 0o755)
    result = run(box, "./plain", "a b", flags=flags)
    assert (result.stdout, result.stderr) == ("got a b\n", "")


@each_mode
def test_leaves_signals_and_descriptors_as_the_caller_set_them(box, flags):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
    for argv in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        result = run(box, *argv, flags=flags, preexec_fn=prepare)
        assert (result.returncode, result.stdout) == (0, box.bare(*argv, preexec_fn=prepare).stdout)


@each_mode
def test_forwards_signals(each_user, flags):
    with start(each_user, PYTHON, "-c", COUNT_SIGNALS, flags=flags) as process:
        assert process.stdout.readline() == "ready\n"
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGWINCH):
            process.send_signal(number)
            assert process.stdout.readline() == f"got {number.name}\n"
        process.terminate()
        assert process.wait(30) == 7


@each_mode
def test_the_agent_dies_with_a_killed_launcher(box, flags):
    with start(box, BASH, "-c", "echo $$; read", flags=flags, stdin=subprocess.PIPE) as process:
        agent = int(process.stdout.readline())
        process.kill()
        wait_until(lambda: state_of(agent) is None)


@each_mode
def test_the_launcher_ends_if_the_keeper_dies_before_it_has_told_the_status(box, flags):
    box.policy("mode full\nconfine leftovers\n")
    # The keeper gives a process that ignores SIGTERM some time before it reports.
    launcher = start(box, BASH, "-c", "trap '' TERM; sleep 5 >&- 2>&- & echo $$ $PPID", flags=flags)
    agent, keeper = map(int, launcher.stdout.readline().split())
    wait_until(lambda: not os.path.exists(f"/proc/{agent}"))
    os.kill(keeper, signal.SIGKILL)
    assert launcher.wait(30) == 137 and "keeper has died" in launcher.stderr.read()


@each_mode
def test_a_warning_does_no_harm_where_the_streams_are_closed(box, flags):
    box.policy("mode full\n")
    # The exec needs the keeper, so it returns only once the launcher has warned and continued it.
    box.write("agent", "kill -STOP $PPID; bash -c :; sleep 0.1; exit 5")
    words = f"exec {box.shimgate} run {' '.join(flags)} bash agent <&- >&- 2>&-"
    assert box.bare(BASH, "-c", words).returncode == 5


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_time_out_spares_the_keepers_own_git(box):
    began, signalled, over = (box.workspace / name for name in ("began", "signalled", "over"))
    git = box.write(box.outside / "git", f"""\
        #!/bin/bash
        trap '>{signalled}' TERM; >{began}
        for i in {{1..600}}; do [ -e {over} ] || sleep 0.05; done""", 0o755)
    box.policy("include @default\n")
    box.write("agent", f"trap 'sleep 0.3; >{over}' TERM; sleep 60 & wait")
    done = box.bare("unshare", "--mount", "sh", "-c", f"""mount --bind {git} /usr/bin/git &&
        exec {box.shimgate} run --timeout 2 bash agent""", env={"PATH": "/usr/bin"})
    assert (done.returncode, began.exists(), signalled.exists()) == (124, True, False)


@each_mode
def test_a_signal_from_the_terminal_arrives_once(box, flags):
    with Terminal(box, box.shimgate, "run", *flags, PYTHON, "-c", COUNT_SIGNALS) as terminal:
        terminal.type("", "ready")
        # Held back, the launcher could pass its copy on only after the agent has taken its own.
        terminal.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(terminal.process.pid) == "T")
        terminal.type("\x03", "got SIGINT")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.process.send_signal(signal.SIGUSR1)
        assert "SIGINT" not in terminal.type("", "got SIGUSR1")


@each_mode
@pytest.mark.parametrize("keys", ["\x1a", "stop\n"], ids=["ctrl-z", "stops-itself"])
def test_is_a_job_that_can_be_stopped(each_user, flags, keys):
    each_user.write("agent", """
        echo "is ready"
        while read -r word; do [ "$word" = stop ] && kill -STOP $$ || echo "<$word>"; done
        exit 5""")
    with Terminal(each_user, BASH, "--norc", "-i") as terminal:
        terminal.type(f"{each_user.shimgate} run {' '.join(flags)} bash agent\n", "is ready")
        terminal.type(keys, "Stopped")
        terminal.type("fg\n", "bash agent\r\n")
        terminal.type("again\n", "<again>")
        terminal.type("\x04", "prompt>")
        terminal.type("echo status $?\n", "status 5")


@each_mode
def test_a_job_that_was_stopped_as_a_whole_goes_on_at_the_first_fg(box, flags):
    box.write("agent", """
        echo "is ready"
        kill -STOP 0; read -r word; echo "<$word>"
        exit 5""")
    with Terminal(box, BASH, "--norc", "-i") as terminal:
        terminal.type(f"{box.shimgate} run {' '.join(flags)} bash agent\n", "Stopped")
        terminal.type("", "prompt>")
        terminal.type("fg\n", "bash agent\r\n")
        assert "<again>" in terminal.type("again\n", "prompt>")
        terminal.type("echo status $?\n", "status 5")


@each_mode
@pytest.mark.parametrize("number, status", [(signal.SIGCONT, 5), (signal.SIGKILL, 137)])
def test_the_launcher_goes_on_when_only_the_agent_is_woken(box, flags, number, status):
    with Terminal(box, box.shimgate, "run", *flags, BASH, "-c",
                  "echo $$ stops; kill -STOP $$; exit 5") as terminal:
        agent = int(terminal.type("", " stops").split()[-1])
        wait_until(lambda: state_of(terminal.process.pid) == "T")
        os.kill(agent, number)
        assert terminal.process.wait(30) == status


@each_mode
def test_an_interactive_shell_has_job_control(each_user, flags):
    each_user.policy("allow cat\n")
    with Terminal(each_user, each_user.shimgate, "run", *flags, BASH, "--norc", "-i") as terminal:
        terminal.type("cat -n\none\n", "1\tone")
        terminal.type("\x1a", "Stopped")
        terminal.type("fg\n", "fg\r\n")
        terminal.type("two\n", "2\ttwo")
        terminal.type("\x03", "prompt>")
        terminal.type("echo status $?\n", "status 130")


@each_mode
def test_as_pid_1_reaps_orphans_and_forwards_signals(box, flags):
    box.policy("mode full\n")
    script = """orphan=$(sleep 0.1 >/dev/null & echo $!)
        while [ -e /proc/$orphan ]; do sleep 0.05; done
        trap 'exit 9' TERM; (kill -TERM 1); while :; do sleep 0.05; done"""
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if box.bare(*unshare, "true").returncode:
        pytest.skip("needs namespaces")
    result = box.bare(*unshare, box.shimgate, "run", *flags, BASH, "-c", script, timeout=60)
    assert (result.returncode, result.stderr) == (9, "")


def install(box, name):
    folder = box.root / name
    shutil.copytree(box.shimgate.parent, folder, ignore=shutil.ignore_patterns("programs*"))
    box.shimgate = folder / "shimgate"
    return folder / "libshimgate.so"


@pytest.mark.parametrize("name", ["a b", "a:b", "$LIB"])
def test_works_from_a_folder_that_ld_preload_cannot_name(box, name):
    install(box, name)
    box.policy("allow ls\n")
    result = run(box, BASH, "-c", "touch marker", flags=["--no-supervisor"])
    assert (result.returncode, box.marker.exists(), box.reasons()) == (126, False, ["not-allowed"])
    assert run(box, BASH, "-c", "ls").stderr == ""


@pytest.mark.parametrize("damage", [os.remove, lambda path: path.write_text("text"),
                                    lambda path: shutil.copy(PYTHON, path)])
def test_starts_nothing_if_the_library_does_not_load(box, damage):
    damage(install(box, "copy"))
    result = run(box, "touch", "marker")
    assert (result.returncode, box.marker.exists()) == (125, False)
    assert "libshimgate.so" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0 or not (BUILD / "static/shimgate").exists(),
                    reason="needs root and the static build")
def test_a_static_launcher_in_an_image_with_no_shell(box, compile_c):
    image, agent = box.outside, compile_c("starter")
    needed = [word for word in box.bare("ldd", agent).stdout.split() if word.startswith("/")]
    box.bare("cp", "--parents", *needed, image, check=True)
    for file in (BUILD / "static/shimgate", BUILD / "static/shimlog", box.library, agent):
        shutil.copy(file, image)
    for folder in ("proc", "tmp"):
        (image / folder).mkdir()
    command = ["unshare", f"--root={image}", "--pid", "--fork", "--mount-proc",
               "/shimgate", "run", "/starter", "empty", "--", "/shimlog"]
    assert "refused `/shimlog`" in box.bare(*command).stderr
    (image / "libshimgate.so").write_text("text")
    assert box.bare(*command).returncode == 125


def test_warns_a_terminal_of_a_ring_that_commands_can_write(box):
    for ring, warned in ((box.ring, False), (box.workspace / "ring", True)):
        with Terminal(box, box.shimgate, "run", "--log", ring, "echo", "ran") as terminal:
            assert ("commands can alter the log" in terminal.type("", "ran\r")) == warned


@each_mode
def test_a_command_cannot_start_a_session_of_its_own(box, flags):
    loose = box.write("loose", "mode full\n")
    box.policy(f"allow {box.shimgate}\n")
    result = run(box, BASH, "-c", f"{box.shimgate} run --policy {loose} touch marker", flags=flags)
    assert (result.returncode, box.marker.exists()) == (125, False)
    assert "already a guarded command" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("named", [True, False])
def test_under_a_locked_system_preload(box, compile_c, named):
    starter = compile_c("starter", "-static")
    upper = box.root / "upper"
    (upper / "shimgate").mkdir(parents=True)
    (upper / "ld.so.preload").write_text(f"{box.library}\n")
    (upper / "shimgate/policy").write_text(
        f"locked\nlog file {box.ring}\nagent {starter}\n"
        f"{'agent' if named else 'allow'} {box.shimgate}\n")
    # The shell is there before the preload is.
    script = (f"mount -t overlay -o lowerdir={upper}:/etc none /etc && "
              f"exec {box.shimgate} run {starter} empty -- /usr/bin/touch marker")
    result = box.bare("unshare", "--mount", "sh", "-c", script)
    assert (result.returncode, box.marker.exists()) == (99, False), result.stderr
    assert box.reasons() == ["not-allowed"]
