"""What the tests of checkpoints share."""
import fcntl
import os
import re
import stat

GIT = "git -c user.name=a -c user.email=a@example.org"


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


def listed(box):
    """The command of each checkpoint, by its number."""
    rows = re.findall(r"^(\d+) +[\d-]+ [\d:]+  (.*)", undo(box, "--list").stdout, re.M)
    return {int(number): command for number, command in rows}


def checkpoints(box):
    return [record for record in box.records() if record["type"] == "checkpoint"]


def store_of(box):
    """The store, once git has stored what was copied for it. `shimgate undo` waits the same way."""
    store, = (box.ring.parent / "ring.d/checkpoints").iterdir()
    if (store / "storing.lock").exists():
        with open(store / "storing.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
    return store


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
