"""What checkpoints cost in a repository of 50,000 files, few of which change."""
import json
import statistics
import subprocess
import time
from pathlib import Path

from rig import SHIMGATE, SHIMLOG, heading, interleave, row

FOLDERS, FILES = 1000, 50
# An agent that runs each line that it is given, and prints the seconds that it took.
AGENT = ["/usr/bin/python3", "-c", """
import subprocess, sys, time
for line in sys.stdin:
    before = time.perf_counter()
    subprocess.run(line.split(), check=True, stdout=subprocess.DEVNULL)
    print(time.perf_counter() - before, flush=True)
"""]
OFF = "include @default\ndisable checkpoints\n"


def make_repository(rig):
    for folder in range(FOLDERS):
        place = rig.workspace / f"part{folder % 25}/module{folder}"
        place.mkdir(parents=True)
        for file in range(FILES):
            (place / f"file{file}.c").write_text(f"int value_{folder}_{file};\n" * 40)
    rig.run(["sh", "-c", "git init -q; git add .; git -c gc.auto=0 -c user.name=a "
             "-c user.email=a@example.org commit -qm All; git gc -q; sync"])


def taken(rig):
    lines = rig.run([SHIMLOG, "--json"], check=False, stderr=subprocess.DEVNULL).stdout.splitlines()
    records = [record for record in map(json.loads, lines) if record["type"] == "checkpoint"]
    assert all(record["reason"] == "allowed" for record in records), records
    return records


def session(rig, prefix=(), env=None):
    agent = rig.start([*prefix, *AGENT], env, cwd=rig.workspace, text=True, stdin=subprocess.PIPE,
                      stdout=subprocess.PIPE)

    def run(command):
        for number in range(3):
            (rig.workspace / f"part{number}/module{number}/file0.c").write_text(str(time.time()))
        (rig.workspace / "note").write_text(str(time.time()))
        print(command, file=agent.stdin, flush=True)
        return float(agent.stdout.readline()) * 1000

    return agent, run


def commands(rig, name, prefix, guard):
    """Each cost is what the command takes more than in a session with no checkpoints."""
    before, began = len(taken(rig)), time.perf_counter()
    agents, (saving, plain, bare) = zip(
        session(rig, prefix, guard(None)), session(rig, prefix, guard(OFF)), session(rig))
    while len(taken(rig)) == before:
        time.sleep(0.05)
    heading(f"checkpoints in a repository of {FOLDERS * FILES:,} files, {name}")
    row(f"the {'next' if before else 'first'} session's own, in the background",
        time.perf_counter() - began, unit=" s")
    whole = "git clean -qf missing"
    status, ratios = interleave({"status": lambda: bare("git status --short"),
                                 "whole": lambda: saving(whole) - plain(whole)}, 21)
    row(f"the whole tree, against git status ({status:.0f} ms)", ratios["whole"], 2)
    row("rm of one file", statistics.median(saving("rm note") - plain("rm note")
                                            for _ in range(101)) * 1000, 5000, " us")
    records = taken(rig)
    assert len(records) == before + 1 + 21 + 101
    time.sleep(1)
    status = Path(f"/proc/{records[before]['pid']}/status").read_text()
    row("the idle keeper afterwards", float(status.split("VmRSS:")[1].split()[0]), 10240, " KiB")
    for agent in agents:
        agent.communicate()


def start_of_agent(rig):
    def start(env):
        seconds = rig.seconds([SHIMGATE, "run", "--", "/bin/true"], env)
        time.sleep(0.1)
        return seconds * 1000

    off = {"SHIMGATE_POLICY": rig.file(OFF)}
    on = {"SHIMGATE_POLICY": rig.file("include @default\n")}
    plain, ratios = interleave({"off": lambda: start(off), "on": lambda: start(on)}, 31)
    heading(f"shimgate run of /bin/true there (with no checkpoints: {plain:.1f} ms)")
    row("with checkpoints", ratios["on"])


def checkpoints(rig):
    make_repository(rig)
    commands(rig, "with the preload", (), rig.guard)
    commands(rig, "under shimgate run", (SHIMGATE, "run", "--"),
             lambda policy: policy and {"SHIMGATE_POLICY": rig.file(policy)})
    start_of_agent(rig)
