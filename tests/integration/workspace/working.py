"""An agent that stays running in a box, and the person in another terminal."""
import json
import os
import subprocess

import pytest

LOOP = """\
import json, subprocess, sys
for line in sys.stdin:
    done = subprocess.run(['bash', '-c', json.loads(line)], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    print(json.dumps([done.returncode, done.stdout.decode(errors='replace')]), flush=True)
"""


class Agent:
    """Call it with shell text for the status. `output` is what the model would read."""

    def __init__(self, box, route, *flags):
        self.process = box.start(*box.launcher(route, *flags), "/usr/bin/python3", "-c", LOOP,
                                 stdin=subprocess.PIPE)
        self.output = ""

    def __call__(self, text):
        print(json.dumps(text), file=self.process.stdin, flush=True)
        status, self.output = json.loads(self.process.stdout.readline())
        print(f"$ {text}\n{self.output}[{status}]")
        return status

    def stop(self):
        """Returns what was said on the agent's own standard error."""
        return self.process.communicate(timeout=60)[1] if self.process.returncode is None else ""


def shimgate(box, *words, **options):
    done = box.bare(box.shimgate, *words, **options)
    print(done.stdout, done.stderr)
    return done


def allow_last(box, **options):
    done = shimgate(box, "allow", "--last", "--yes", **options)
    assert done.returncode == 0
    return done.stdout


def stored(box, ending):
    return list((box.home / ".config/shimgate/workspaces").glob("*" + ending))


def saved_lines(box):
    """The workspace's rules, without comments and indentation."""
    lines = [line.strip() for path in stored(box, ".policy")
             for line in path.read_text().splitlines()]
    return [line for line in lines if line and not line.startswith(("#", "version"))]


def install(box, name, script='echo "$*" >>ran'):
    """A program in a trusted directory that no preset knows."""
    box.write(box.root / "bin" / name, f"#!/bin/sh\n{script}\n", 0o755)
    if not box.env["PATH"].startswith(str(box.root)):
        box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"


def ran(box):
    path = box.workspace / "ran"
    return path.read_text().splitlines() if path.exists() else []


def under_locked_policy(box, *argv, **options):
    """Runs a command with an /etc/shimgate/policy of its own."""
    if os.geteuid() != 0:
        pytest.skip("needs a mount namespace")
    box.write(box.outside / "etc/shimgate/policy",
              f"locked\nagent bash\nlog file {box.ring}\nworkspace {box.workspace}\n"
              f"trust {box.root}/bin\nconfine writes\nallow touch\n")
    mount = f"mount -t overlay -o lowerdir={box.outside}/etc:/etc none /etc"
    return box.bare("unshare", "--mount", "sh", "-ec", mount + '; exec "$@"', "-", *argv, **options)
