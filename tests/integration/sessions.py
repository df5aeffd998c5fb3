"""A long-lived agent under the guard, for tests in which one command uses what another began."""
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from box import SYSTEM_PATH, status_of, wait_until


class Session:
    """An agent that runs each line it is given in a new shell, as real ones do."""
    AGENT = """
import subprocess, sys
for line in sys.stdin:
    done = subprocess.run(["bash", "-c", eval(line)], stdin=subprocess.DEVNULL, text=True,
                          capture_output=True)
    print(repr((done.returncode, done.stdout, done.stderr)), flush=True)
"""

    def __init__(self, box, route, env=None, before=()):
        self.box, self.route = box, route
        agent = ["/usr/bin/python3", "-c", self.AGENT]
        self.agent = box.start(*before, *box.launcher(route), *agent, env=env,
                               stdin=subprocess.PIPE, start_new_session=True)

    def __call__(self, text):
        self.agent.stdin.write(repr(text) + "\n")
        self.agent.stdin.flush()
        line = self.agent.stdout.readline()
        assert line, self.agent.stderr.read()
        return subprocess.CompletedProcess(text, *eval(line))

    def python(self, code, program="python3"):
        script = self.box.write(f"script{time.monotonic_ns()}.py", code)
        return self(f"{program} {script.name}")

    def serve(self, command, port):
        """Starts a server in the background, and waits until it listens."""
        assert self(f"{command} >server{port}.log 2>&1 &").returncode == 0

        def listens():
            tables = [Path("/proc/thread-self/net", name).read_text() for name in ("tcp", "tcp6")]
            return any(f":{port:04X}" in row.split()[1] and row.split()[3] == "0A"
                       for table in tables for row in table.splitlines())
        wait_until(listens)

    @cached_property
    def keeper(self):
        """Its pid, which has to be asked for while the agent runs."""
        return int(status_of(int(self("echo $PPID").stdout))[1])

    def wait_for_keeper(self):
        """A launcher waits for its keeper by itself, unless it is killed or processes remain."""
        wait_until(lambda: not status_of(self.keeper))

    def kill_keeper(self):
        os.kill(self.keeper, signal.SIGKILL)
        self.wait_for_keeper()

    def close(self):
        try:
            os.killpg(self.agent.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        self.agent.communicate()


@contextmanager
def starting(user, route):
    """Yields start(LINES), which begins a session under the default policy and those lines."""
    sessions = []

    def begin(lines="", base="include @default\n", **options):
        user.policy(base + lines)
        sessions.append(Session(user, route, **options))
        assert sessions[-1]("true").returncode == 0
        return sessions[-1]

    try:
        yield begin
    finally:
        for session in sessions:
            session.close()


class UnixServer:
    """A socket outside any session, which says whether anything arrived."""

    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.bind(str(address))
        if not str(address).startswith("\0"):
            os.chmod(address, 0o777)
        self.socket.listen()
        self.socket.setblocking(False)

    def was_reached(self):
        try:
            self.socket.accept()[0].close()
        except BlockingIOError:
            return False
        return True


class World:
    """An ordinary user's box and one route. It ends the sessions and processes that it starts."""

    def __init__(self, box, route):
        self.box, self.route, self.sessions, self.processes = box, route, [], []

    def begin(self, policy, **options):
        self.box.policy(policy)
        self.sessions.append(Session(self.box, self.route, **options))
        assert self.sessions[-1]("true").returncode == 0
        return self.sessions[-1]

    def outsider(self, *argv, **options):
        """Starts a process of the same user, with no guard."""
        self.processes.append(self.box.start(*argv, start_new_session=True, **options))
        return self.processes[-1]

    def install(self, name, text):
        """Puts a script in a trusted directory."""
        self.box.env["PATH"] = f"{self.box.home}/bin:{SYSTEM_PATH}"
        return self.box.write(self.box.home / "bin" / name, text, 0o755)

    def close(self):
        for session in self.sessions:
            session.close()
        for process in self.processes:
            process.terminate()
            process.communicate()
