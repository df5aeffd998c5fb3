"""What checkpoints cost in repositories of 50,000 and 500,000 files, few of which change."""
import os
import statistics
import subprocess
import time
from pathlib import Path

from rig import SHIMGATE, heading, interleave, row

SIZES = [int(size) for size in os.environ.get("BENCH_FILES", "50000 500000").split()]
FILES_IN_FOLDER = 50
# An agent that runs each line as a call. It prints the milliseconds until the call's first word,
# and until its end.
AGENT = ["/usr/bin/python3", "-c", """
import subprocess, sys, time
for line in sys.stdin:
    before = time.perf_counter()
    with subprocess.Popen(["bash", "-c", "echo; " + line], stdout=subprocess.PIPE) as call:
        call.stdout.readline()
        started = time.perf_counter()
        call.stdout.read()
    assert call.returncode == 0, line
    print((started - before) * 1000, (time.perf_counter() - before) * 1000, flush=True)
"""]
OFF = "include @default\ndisable checkpoints\n"
EDIT = "for n in 0 1 2; do echo $RANDOM >part$n/module$n/file0.c; done"
LOOP = "for i in {1..2000}; do echo $i >progress; done"
BUILD = "mkdir out; head -c 40M /dev/urandom | split -b 100K - out/"


def grow_repository(rig, first, last):
    for folder in range(first // FILES_IN_FOLDER, last // FILES_IN_FOLDER):
        place = rig.workspace / f"part{folder % 25}/module{folder}"
        place.mkdir(parents=True)
        for file in range(FILES_IN_FOLDER):
            (place / f"file{file}.c").write_text(f"int value_{file};\n" * 40)
    rig.run(["sh", "-c", "git init -q; git add .; git -c gc.auto=0 -c user.name=a "
             "-c user.email=a@example.org commit -qm All; git gc -q; sync"])


class Session:
    def __init__(self, rig, env=None):
        self.agent = rig.start(AGENT, env, cwd=rig.workspace, text=True, stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)

    def times(self, line):
        print(line, file=self.agent.stdin, flush=True)
        return [float(word) for word in self.agent.stdout.readline().split()]

    def after(self, earlier, pause, line="true"):
        self.times(earlier)
        time.sleep(pause)
        return self.times(line)

    def keeper_status(self):
        keeper, = Path(f"/proc/{self.agent.pid}/task/{self.agent.pid}/children").read_text().split()
        return [path.read_text() for path in Path(f"/proc/{keeper}/task").glob("*/status")]


def number_in(status, name):
    return int(status.split(f"\n{name}:")[1].split()[0])


def wakings(session):
    return sum(number_in(status, "voluntary_ctxt_switches") for status in session.keeper_status())


def first_call(rig, name):
    before = time.perf_counter()
    session = Session(rig, rig.guard())
    session.times("true")
    row(name, time.perf_counter() - before, unit=" s")
    return session


def measure(rig):
    """Each wait is what a call takes more than in a session with no checkpoints."""
    first_call(rig, "the first call of the first session").agent.communicate()
    saving = first_call(rig, "the first call of a later session")
    plain, bare = Session(rig, rig.guard(OFF)), Session(rig)

    def wait(rounds, *words, until=0):
        return statistics.median(saving.after(*words)[until] - plain.after(*words)[until]
                                 for _ in range(rounds))

    row("a call after a second's pause", wait(7, EDIT, 1) * 1000, 2000, " us")
    status = statistics.median(bare.times("git status -s")[1] for _ in range(3))
    row(f"calls back to back, against git status ({status:.0f} ms)", wait(21, EDIT, 0) / status, 1)
    _, ratios = interleave({"bare": lambda: bare.times(LOOP)[1],
                            "loop": lambda: saving.times(LOOP)[1]}, 7)
    row("a loop of redirects, against bare", ratios["loop"], 1.5)
    row("rm -rf of 40 MB that an earlier call built", wait(3, BUILD, 1, "rm -rf out", until=1), 20,
        " ms")
    time.sleep(3)
    before = wakings(saving)
    time.sleep(3)
    row("wakings of the idle keeper in 3 s", wakings(saving) - before, 0, "")
    row("its memory", number_in(saving.keeper_status()[0], "VmRSS") / 1024, unit=" MiB")
    for session in (saving, plain, bare):
        session.agent.communicate()


def start_of_agent(rig):
    def start(env):
        seconds = rig.seconds([SHIMGATE, "run", "--", "/bin/true"], env)
        time.sleep(0.1)
        return seconds * 1000

    off = {"SHIMGATE_POLICY": rig.file(OFF)}
    on = {"SHIMGATE_POLICY": rig.file("include @default\n")}
    plain, ratios = interleave({"off": lambda: start(off), "on": lambda: start(on)}, 15)
    row(f"shimgate run of /bin/true, against none ({plain:.1f} ms)", ratios["on"])


def checkpoints(rig):
    for smaller, size in zip([0, *SIZES], SIZES):
        grow_repository(rig, smaller, size)
        rig.run(["rm", "-rf", f"{rig.ring}.d/checkpoints"])
        heading(f"checkpoints in a repository of {size:,} files")
        measure(rig)
        start_of_agent(rig)
