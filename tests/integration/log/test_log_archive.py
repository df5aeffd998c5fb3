"""shimlog archive and verify."""
import hashlib
import json
import os
import shutil
import time

import pytest

from box import wait_until
from logtools import (BLOCK, BUILD, FIXTURES, entries, fill, numbered, on_small_disk, overwrite,
                      record, running, shimlog, summary, words, write)


class Archive:
    def __init__(self, folder):
        self.ring, self.path = folder / "ring", folder / "kept" / "archive"
        self.first = self.path / "00000001.jsonl"

    def drain(self, *records, options=()):
        write(self.ring, *records)
        result = shimlog("archive", self.path, "--json", "--log", self.ring, *options)
        return json.loads(result.stdout)

    def verify(self, *options, status=0):
        return json.loads(shimlog("verify", self.path, "--json", *options, status=status).stdout)

    def edit(self, change):
        self.first.write_bytes(b"".join(change(self.first.read_bytes().splitlines(keepends=True))))

    def summary(self, **options):
        return summary(entries(self.path, **options))


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path)


def test_each_record_is_archived_once(archive):
    first = archive.drain(*numbered(1, 3), record("cc", b"\xff\n\xf0\x9f\x98\x80" * 500))
    assert archive.drain() == {**first, "archived": 0}
    assert archive.drain(*numbered(5, 6))["archived"] == 2
    assert entries(archive.path) == entries(archive.ring)
    assert archive.verify("--head", first["head"])["index"] == 6
    assert archive.first.stat().st_mode & 0o077 == 0


def test_the_chain_is_as_documented():
    previous = "0" * 64
    for file in sorted((FIXTURES / "archive-v1").iterdir()):
        for line in file.read_bytes().splitlines():
            assert json.loads(line)["prev"] == previous
            previous = hashlib.sha256(line.rpartition(b',"hash":')[0]).hexdigest()
            assert json.loads(line)["hash"] == previous
    assert f"head {previous}" in shimlog("verify", FIXTURES / "archive-v1").stdout


@pytest.mark.parametrize("hole", [2, 3])
def test_a_slow_writer_may_still_take_a_killed_writers_number(tmp_path, hole):
    """It holds no lock yet, so nothing shows that it is coming."""
    for attempt in range(10):
        archive, began = Archive(tmp_path / str(attempt)), time.monotonic()
        write(archive.ring, *numbered(1, 3))
        block = archive.ring.read_bytes()[hole * BLOCK:][:BLOCK]
        overwrite(archive.ring, hole * BLOCK, bytes(BLOCK))
        with running(BUILD / "shimlog", "archive", archive.path, "--log", archive.ring) as archiver:
            time.sleep(0.3)
            overwrite(archive.ring, hole * BLOCK, block)
            was_in_time = time.monotonic() - began < 1.5
            assert archiver.wait() == 0
        if was_in_time:
            break
    assert archive.summary() == words(1, 3)


def test_an_overrun_is_written_down(archive):
    archive.drain(*numbered(1, 10))
    assert archive.drain(*numbered(11, 100))["lost"] == 26
    assert archive.summary() == words(1, 10) + ["overwritten:26"] + words(37, 100)


def test_a_new_ring_is_archived_from_its_start_and_an_old_one_is_not_doubled(archive, tmp_path):
    archive.drain(*numbered(1, 3))
    archive.ring.rename(tmp_path / "old")
    archive.drain(*numbered(4, 8), options=["--rotate", "1K"])
    (tmp_path / "old").rename(archive.ring)
    archive.drain(*numbered(9, 9))
    assert archive.summary() == words(1, 3) + ["replaced:0"] + words(4, 9)
    assert archive.verify()["intact"]


@pytest.mark.parametrize("last", [5, 9])
def test_a_ring_set_back_by_a_power_cut_loses_nothing_new(archive, last):
    write(archive.ring, *numbered(1, 2))
    on_disk = archive.ring.read_bytes()
    archive.drain(*numbered(3, 4))
    archive.ring.write_bytes(on_disk)
    archive.drain(*numbered(5, last))
    assert archive.summary() == words(1, 4) + ["replaced:0"] + words(5, last)


@pytest.mark.parametrize("cut", [1, 100, 700])
def test_it_resumes_after_a_write_that_was_cut_short(archive, cut):
    head = archive.drain(*numbered(1, 5))["head"]
    os.truncate(archive.first, archive.first.stat().st_size - cut)
    assert archive.drain()["head"] == head
    assert archive.summary() == words(1, 5)


def test_it_resumes_after_dying_in_a_rotation(archive):
    archive.drain(*numbered(1, 2))
    (archive.path / "00000002.jsonl").touch()
    archive.drain(*numbered(3, 4))
    assert archive.summary() == words(1, 4) and archive.verify()["intact"]


def test_it_resumes_after_a_full_disk(tmp_path):
    fill(tmp_path / "ring", 200)
    result = on_small_disk(tmp_path, """
        head -c 150k /dev/zero > disk/ballast
        shimlog archive disk/archive --log ring --rotate 50K || echo $?
        rm disk/ballast
        shimlog archive disk/archive --log ring >&2
        shimlog verify disk/archive >&2
        cp -r disk/archive .""")
    assert result.stdout == "2\n" and "No space left" in result.stderr
    assert entries(tmp_path / "archive") == entries(tmp_path / "ring")


def test_one_archiver_follows_and_a_second_is_refused(archive):
    command = ["archive", archive.path, "--log", archive.ring]
    with running(BUILD / "shimlog", *command, "--follow", "--rotate", "1K") as follower:
        write(archive.ring, *numbered(1, 5))
        wait_until(lambda: archive.first.exists() and archive.summary() == words(1, 5))
        assert "another shimlog archive" in shimlog(*command, status=2).stderr
        follower.terminate()
        assert follower.wait() == 0
    assert len(list(archive.path.iterdir())) == 3 and archive.verify()["index"] == 5


def altered(line):
    return line.replace(b"echo", b"true")


@pytest.mark.parametrize("change, problem, seq", [
    (lambda old: old[:2] + [altered(old[2])] + old[3:], "altered", 3),
    (lambda old: old[:2] + [b"\n"] + old[2:], "altered", 3),
    (lambda old: old[:4] + [altered(old[4])], "altered", 5),
    (lambda old: old[:2] + old[3:], "removed", 3),
    (lambda old: old[1:], "removed", 1),
    (lambda old: [old[0], old[3], old[2], old[1], old[4]], "reordered", 2),
    (lambda old: old[:2] + old[1:], "reordered", 3),
])
def test_verify_names_the_first_bad_record(archive, change, problem, seq):
    archive.drain(*numbered(1, 5))
    archive.edit(change)
    assert archive.verify(status=1) == {"intact": False, "problem": problem, "index": seq,
                                        "seq": seq, "file": str(archive.first), "line": seq}
    assert f"(seq {seq}) was {problem}" in shimlog("verify", archive.path, status=1).stdout


def test_verify_finds_a_line_with_a_good_hash_from_another_chain(archive, tmp_path):
    other = Archive(tmp_path / "other")
    other.drain(*numbered(1, 3))
    archive.drain(*numbered(1, 3))
    archive.edit(lambda old: other.first.read_bytes().splitlines(keepends=True)[:1] + old[1:])
    assert (archive.verify(status=1)["problem"], archive.verify(status=1)["seq"]) == ("altered", 1)


def test_only_the_head_shows_a_cut_end_or_a_rewrite(archive):
    head = archive.drain(*numbered(1, 5))["head"]
    archive.edit(lambda old: old[:3])
    assert archive.verify()["intact"] and archive.verify("--head", head, status=1)["seq"] == 4
    shutil.rmtree(archive.path)
    archive.ring.unlink()
    archive.drain(*numbered(1, 5))
    assert archive.verify()["intact"] and not archive.verify("--head", head, status=1)["intact"]


def test_old_files_may_go_if_their_last_hash_is_given(archive):
    head = archive.drain(*numbered(1, 2))["head"]
    archive.drain(*numbered(3, 5), options=["--rotate", "1K"])
    archive.first.unlink()
    assert archive.verify(status=1)["problem"] == "removed"
    assert archive.verify("--after", head)["index"] == 5


@pytest.mark.parametrize("change, expected", [
    (lambda old: [old[0], altered(old[1]), b"\0\xff" * 200_000 + b"\n", *old[3:]],
     "1 damaged:2 4 5"),
    (lambda old: [old[0], old[1][:-9], *old[2:]], "1 damaged:1 3 4 5"),
    (lambda old: [old[0], *old[2:]], "1 damaged:1 3 4 5"),
    (lambda old: [b"junk\n", *old[1:]], "damaged:1 2 3 4 5"),
])
def test_a_damaged_archive_yields_every_intact_record(archive, change, expected):
    archive.drain(*numbered(1, 5))
    archive.edit(change)
    assert archive.summary(status=1) == expected.split()
    assert "00000001.jsonl:" in shimlog("--log", archive.first, status=1).stderr


def test_a_report_checks_hashes_and_not_only_checksums(archive):
    archive.drain(*numbered(1, 3))
    archive.edit(lambda old: [*old[:2], old[2][:-67] + b"0" * 64 + old[2][-3:]])
    page = shimlog("report", "--log", archive.path, status=1).stdout
    assert f"{archive.first}:3: this line was altered" in page


@pytest.mark.parametrize("view", ["list", "tree", "stats", "report"])
@pytest.mark.parametrize("change, place", [
    (lambda old, other: [*old[:2], altered(old[2])], "3: this line was altered"),
    (lambda old, other: [other[0], *old[1:]], "2: this line chains to another hash"),
    (lambda old, other: old[1:], "1: lines were removed"),
    (lambda old, other: [old[0], old[2], old[1]], "2: lines were removed or reordered"),
])
def test_every_view_says_where_an_archive_was_altered(archive, tmp_path, view, change, place):
    other = Archive(tmp_path / "other")
    for each in archive, other:
        each.drain(*numbered(1, 3))
    assert not shimlog(view, "--log", archive.path).stderr
    archive.edit(lambda old: change(old, other.first.read_bytes().splitlines(keepends=True)))
    result = shimlog(view, "--log", archive.path, status=1)
    assert f"{archive.first}:{place}" in result.stderr
    assert view != "report" or f"{archive.first}:{place}" in result.stdout


def test_a_later_version_is_refused_and_left_alone(archive):
    archive.drain(*numbered(1, 1))
    archive.edit(lambda old: [old[0].replace(b'"archive":1', b'"archive":2')])
    before = archive.first.read_bytes()
    assert "later" in shimlog("archive", archive.path, "--log", archive.ring, status=2).stderr
    assert archive.first.read_bytes() == before
