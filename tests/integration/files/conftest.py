"""An agent that stays running and makes the file calls that a test tells it to."""
import shutil
import subprocess

import pytest

# How it is linked, how it calls, and how it is started.
KINDS = {
    "libc": ([], "libc", "preload"),
    "raw": (["-no-pie"], "raw", "run"),
    "raw-pie": (["-pie", "-fPIE"], "raw", "run"),
    "static": (["-static"], "libc", "run"),
    "unsupervised": ([], "libc", "unsupervised"),
    "alone": ([], "libc", "alone"),
}


class FileAgent:
    """Call it with a verb of programs/file_agent.c, for the errno. `text` is what it read."""

    def __init__(self, box, argv, port):
        self.process = box.start(*argv, stdin=subprocess.PIPE)
        self.port, self.text = port, ""

    def __call__(self, *words):
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        error, self.text = self.process.stdout.readline().rstrip("\n").split(" ", 1)
        return int(error)

    def connected(self):
        assert self("connect", self.port) == 0
        return self

    def stop(self):
        """Returns what was said on its standard error."""
        return self.process.communicate(timeout=60)[1] if self.process.returncode is None else ""


@pytest.fixture
def box(box_for):
    return box_for("ordinary")


@pytest.fixture
def start(box, compile_c, listener):
    """start(KIND, name=...) gives an agent that has yet to connect to its model."""
    agents = []

    def start_agent(kind="libc", name="stranger"):
        flags, way, route = KINDS[kind]
        program = box.root / kind / "installed" / name
        program.parent.mkdir(parents=True, exist_ok=True)
        if not program.exists():
            shutil.copy(compile_c("file_agent", *flags), program)
        agents.append(FileAgent(box, [*box.launcher(route), program, way], listener.port))
        return agents[-1]

    yield start_agent
    for agent in agents:
        print(agent.stop())


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param
