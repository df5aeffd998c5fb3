"""What the tests of checkpoints share."""
import os
import re
import stat

import pytest
from sessions import Session

GIT = "git -c user.name=a -c user.email=a@example.org"


class Agent(Session):
    """One that also has tools of its own: it runs Python in its own process."""
    AGENT = Session.AGENT.replace("    done =", """    if line[1] == "!":
        exec(eval(line)[1:])
        print((0, "", ""), flush=True)
        continue
    done =""")

    def write(self, name, text):
        self(f"!with open({name!r}, 'w') as file: file.write({text!r})")

    def replace(self, name, text):
        """By way of a draft, as Claude Code does."""
        self(f"!import os\nwith open({name!r} + '.tmp', 'w') as file: file.write({text!r})\n"
             f"os.rename({name!r} + '.tmp', {name!r})")


def shell(box, text):
    """Runs shell text with no guard, as the user would."""
    done = box.bare("bash", "-ec", re.sub(r"(?<![./])\bgit ", GIT + " ", text))
    assert done.returncode == 0, done.stderr
    return done.stdout


def undo(box, *words, **options):
    return box.bare(box.shimgate, "undo", *words, **options)


def restore(box, *words):
    done = undo(box, "--yes", *words)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def diff(box, *words):
    done = box.bare(box.shimgate, "diff", *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def text_of(box, name):
    return (box.workspace / name).read_text()


def last_call(box):
    return box.listed("calls")[-1]["call"]


def listed(box):
    """The command of each checkpoint, by its number."""
    rows = re.findall(r"^(\d+) +[\d-]+ [\d:]+  (.*)", undo(box, "--list").stdout, re.M)
    return {int(number): command for number, command in rows}


def checkpoints(box):
    """Their records, once all that has happened is stored."""
    undo(box, "--list")
    return box.listed("--type", "checkpoint")


def failures(box):
    return [record["detail"] for record in checkpoints(box) if record["reason"] == "checkpoint"]


def store_of(box):
    """The store, once all that has happened is in it."""
    undo(box, "--list")
    store, = (box.ring.parent / "ring.d/checkpoints").iterdir()
    return store


def in_own_mounts(box, script):
    """Words that run a shell script as root in a mount namespace, and then the rest as the user."""
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    uid, box.uid = box.uid, None
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec setpriv --reuid={uid} '
            f'--regid={uid} --clear-groups "$@"', "sh"]


def finish(session):
    """Ends a session and waits for its keeper, which may otherwise still be pruning."""
    assert session.keeper
    session.close()
    session.wait_for_keeper()


def is_sound(box):
    return box.bare("git", f"--git-dir={store_of(box)}", "fsck", "--strict").returncode == 0


def state(folder, without=(".git",)):
    """The mode and content of all that lies in a folder, less those names at its top."""
    found = {}
    for path in folder.rglob("*"):
        name, mode = path.relative_to(folder), path.lstat().st_mode
        if name.parts[0] not in without:
            found[str(name)] = (oct(mode), os.readlink(path) if stat.S_ISLNK(mode) else
                                path.read_bytes() if stat.S_ISREG(mode) else None)
    return found
