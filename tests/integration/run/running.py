"""What the tests of shimgate run share."""
import os

from box import status_of

BASH, TOUCH, PYTHON = "/bin/bash", "/usr/bin/touch", "/usr/bin/python3"
MODES = [[], ["--no-supervisor"]]


def run(box, *argv, flags=(), **options):
    return box.bare(box.shimgate, "run", *flags, "--", *argv, timeout=60, **options)


def start(box, *argv, flags=(), **options):
    return box.start(box.shimgate, "run", *flags, "--", *argv, **options)


def state_of(pid):
    """The letter that ps shows, or None once the process has ended."""
    return next(iter(status_of(pid)), None)


def names(records):
    return [os.path.basename(record["argv"][0]) for record in records]
