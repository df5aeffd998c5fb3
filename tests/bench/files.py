"""What the trap on file calls costs a command, and what judging its own calls costs an agent."""
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from rig import ROOT, ROUNDS, SHIMGATE, heading, interleave, row

sys.path.append(str(ROOT / "tests/agents"))
import model  # noqa: E402
from catalogue import AGENTS  # noqa: E402

AGENTS_DIR = Path(os.environ.get("AGENTS_DIR", "/opt/shimgate-agents"))
FOLDERS, FILES = 180, 100
# Times a command as the agent sees it, so the session's own start and end are left out.
TIMER = """\
import subprocess, sys, time
before = time.perf_counter()
subprocess.run(["bash", "-c", sys.argv[1]], stdout=subprocess.DEVNULL)
print(time.perf_counter() - before)
"""


def files(rig):
    """Checkpoints have a part of their own, so the tree lies in the temp folder. With no supervisor
    there is no trap, and what is left is mostly Landlock's walk up each path."""
    folder = rig.env["TMPDIR"]
    tree = folder / "tree"
    for number in range(FOLDERS * FILES):
        path = tree / str(number // FILES) / f"file{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line {number}\n" * 200)
    rig.run(["tar", "cf", "tree.tar", "tree"], cwd=folder)
    routes = {"bare": [], "guarded": [SHIMGATE, "run", "--"],
              "untrapped": [SHIMGATE, "run", "--no-supervisor", "--"]}
    steps = {"grep -r": (f"grep -r absent {tree}", True, 1.08),
             "deleting": (f"rm -r {tree}", False, 1.2),
             "unpacking": (f"tar -C {folder} --no-same-owner -xf {folder}/tree.tar", True, 1.2)}
    times = {step: {route: [] for route in routes} for step in steps}
    order = random.Random(1)
    for _ in range(min(ROUNDS, 11)):
        for route in order.sample(list(routes), len(routes)):
            for step, (command, leaves_tree, _) in steps.items():
                took = rig.run([*routes[route], "python3", "-c", TIMER, command]).stdout
                times[step][route].append(float(took))
                assert tree.exists() == leaves_tree
    heading(f"{FOLDERS * FILES:,} files, by the built-in default")
    for step, taken in times.items():
        guarded, untrapped = (statistics.median(a / b for a, b in zip(taken[route], taken["bare"]))
                              for route in ("guarded", "untrapped"))
        row(f"{step} (bare: {statistics.median(taken['bare']) * 1000:.0f} ms)", guarded,
            steps[step][2])
        row("  the same with no supervisor", untrapped)


def agent_start(rig):
    """From the command line to the end of one turn with the scripted model."""
    heading("an agent's start, by the built-in default")
    installed = [name for name in ("claude", "codex", "gemini") if (AGENTS_DIR / name).is_dir()]
    if not installed:
        print(f"  left out: there are no agents in {AGENTS_DIR}; see make test-agents")
        return
    (rig.root / "steps.json").write_text("[]")
    rig.run(["git", "init", "-q"])
    server = subprocess.Popen([sys.executable, model.__file__, rig.root], stdout=subprocess.PIPE)
    try:
        assert server.stdout.readline(), f"port {model.PORT} is taken"
        for name in installed:
            start_one(rig, name)
    finally:
        server.terminate()


def start_one(rig, name):
    agent = AGENTS[name]
    for path, settings in agent.files.items():
        path = rig.env["HOME"] / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(settings if isinstance(settings, str) else json.dumps(settings))
    env = {**agent.variables, "IS_SANDBOX": 1,
           "PATH": f"{AGENTS_DIR}/{name}/node_modules/.bin:{AGENTS_DIR}/node22/bin:/usr/bin:/bin"}
    argv = [shutil.which(name, path=env["PATH"]), *agent.arguments]
    unjudged = rig.file("include @default\ndisable agents.files\n")
    bare, ratios = interleave({
        case: lambda words=words: rig.seconds([*words, *argv], env, stderr=subprocess.DEVNULL)
        for case, words in {"bare": [], "guarded": [SHIMGATE, "run", "--"],
                            "unjudged": [SHIMGATE, "run", "--policy", unjudged, "--"]}.items()
    }, min(ROUNDS, 15))
    row(f"{name} (bare: {bare * 1000:.0f} ms)", ratios["guarded"], 1.05)
    row("  the same with `disable agents.files`", ratios["unjudged"])
