"""64 writers on one ring, drained by an archiver; any of them may be killed at random."""
import json
import random
import subprocess
import time
from collections import defaultdict

from logtools import BUILD, running, shimlog


def expected_word(writer, count):
    length = (count * 7 + writer) % 200 if count % 16 else 1500
    return chr(ord("a") + (writer + count) % 26) * length


def read_archive(archive):
    """Checks that nothing is torn, doubled or skipped. Returns each writer's counts, and gaps."""
    counts, lost, next_seq = defaultdict(list), defaultdict(int), 1
    with running(BUILD / "shimlog", "--json", "--log", archive, stdout=subprocess.PIPE) as reader:
        for entry in map(json.loads, reader.stdout):
            assert entry["seq"] == next_seq
            next_seq += entry.get("lost", 1)
            if entry["type"] == "gap":
                lost[entry["cause"]] += entry["lost"]
                continue
            writer, count = entry["pid"], entry["ppid"]
            assert entry["argv"] == [expected_word(writer, count)]
            assert not counts[writer] or counts[writer][-1] < count
            counts[writer].append(count)
        assert reader.wait() == 0
    return counts, lost


def storm(folder, records, size, kill):
    """Returns what read_archive does, and what ringstorm printed for each writer."""
    ring, archive, tally = folder / "ring", folder / "archive", folder / "tally"
    with tally.open("w") as output, running(BUILD / "ringstorm", ring, size, 64, records,
                                            2000 if kill else 0, stdout=output) as writers:
        while writers.poll() is None:
            with running(BUILD / "shimlog", "archive", archive, "--log", ring, "--follow"):
                time.sleep(random.uniform(0.01, 0.4))
        assert writers.returncode == 0
    shimlog("archive", archive, "--log", ring)
    shimlog("verify", archive)
    appends = [tuple(map(int, line.split())) for line in tally.read_text().splitlines()]
    return *read_archive(archive), appends


def check_killed_writers(folder, records):
    counts, lost, appends = storm(folder, records, size=records * 1100, kill=True)
    for writer, (begun, finished, _) in enumerate(appends):
        assert counts[writer] in (list(range(finished)), list(range(begun)))
    # A writer killed within an append leaves a record, a counted loss or, with no ticket, nothing.
    unread = sum(begun for begun, *_ in appends) - sum(map(len, counts.values()))
    assert len(appends) > 64
    assert set(lost) <= {"missing"} and lost["missing"] <= unread


def check_overrun(folder, records, size):
    counts, lost, appends = storm(folder, records, size, kill=False)
    assert sum(finished for _, finished, _ in appends) == records
    excess = sum(map(len, counts.values())) + sum(lost.values()) - records
    # Exact, but for the one case in docs/log.md: a writer stalled for a whole lap.
    assert 0 <= excess <= sum(laps for *_, laps in appends)
    return lost
