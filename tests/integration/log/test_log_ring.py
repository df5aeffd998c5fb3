"""The ring file: what it holds, and what it survives."""
import fcntl
import os
import random
import shutil
import stat
import subprocess

import pytest

import logstorm
from logtools import (BLOCK, BUILD, FIXTURES, SMALL, SMALL_CAPACITY, entries, fill, numbered,
                      on_small_disk, overwrite, record, shimlog, summary, try_write, words, write)


@pytest.mark.parametrize("umask", [0, 0o777])
def test_a_new_ring_is_private_and_small_on_disk(tmp_path, umask):
    ring = tmp_path / "a" / "b" / "ring"
    write(ring, record("ls"), size=0, umask=umask)
    assert stat.S_IMODE(ring.stat().st_mode) == 0o600
    assert stat.S_IMODE(ring.parent.stat().st_mode) == 0o700
    assert ring.stat().st_size == 64 << 20 and ring.stat().st_blocks * 512 < 1 << 20


def test_without_a_home_the_folder_must_be_the_users_alone(tmp_path):
    result = on_small_disk(tmp_path, """
        exec 3< "$(command -v shimlog)" 4< "$(command -v ringfill)"
        mount -t tmpfs none /tmp
        env -i /dev/fd/3 > /dev/null
        /dev/fd/4 /tmp/shimgate-0/ring 1
        env -i /dev/fd/3 | grep -c agent.js
        chmod 777 /tmp/shimgate-0
        env -i /dev/fd/3 || echo $?""")
    assert result.stdout == "1\n2\n" and "not yours alone" in result.stderr


def test_the_default_ring_holds_a_long_build(tmp_path):
    fill(tmp_path / "ring", 65536)
    assert shimlog("stats", "--json", "--log", tmp_path / "ring").stdout.startswith(
        '{"records":65536,')


def test_an_overrun_is_counted(tmp_path):
    write(tmp_path / "ring", *numbered(1, 200))
    first = 200 - SMALL_CAPACITY + 1
    assert summary(entries(tmp_path / "ring")) == [f"overwritten:{first - 1}"] + words(first, 200)
    assert (tmp_path / "ring").stat().st_size == SMALL


def test_long_records_are_whole_or_counted(tmp_path):
    write(tmp_path / "ring", *(record("cc", "x" * 3000, str(i)) for i in range(1, 41)))
    gap, *found = entries(tmp_path / "ring")
    assert gap["cause"] == "overwritten" and summary(found) == words(gap["lost"] + 1, 40)
    assert all(each["argv"][1] == "x" * 3000 and not each["truncated"] for each in found)


def test_every_length_up_to_the_limit_is_kept_whole(tmp_path):
    lengths = [*range(380, 1000), *range(1680, 1720), 32000]
    write(tmp_path / "ring", *(record("cc", "x" * length, "") for length in lengths), size=0)
    assert [(each["argv"], each["truncated"]) for each in entries(tmp_path / "ring")] == [
        (["cc", "x" * length, ""], False) for length in lengths]


def test_a_longer_record_is_cut_and_says_so(tmp_path):
    write(tmp_path / "ring", record("cc", "x" * 100_000, "end"), record("ls", *["a"] * 100_000),
          record("ls", detail="d" * 100_000), size=0)
    one_word, many_words, detail = found = entries(tmp_path / "ring")
    assert all(each["truncated"] for each in found)
    assert len(one_word["argv"][1]) > 32000 and len(many_words["argv"]) > 16000
    assert detail["argv"] == ["ls"]


def test_secrets_never_reach_the_file(tmp_path):
    write(tmp_path / "ring", record("curl", "https://bob:hunter2@example.com", "plain-word",
                                    detail="DB_PASSWORD=hunter2 psql"))
    stored = (tmp_path / "ring").read_bytes()
    assert b"hunter2" not in stored and b"plain-word" in stored
    [found] = entries(tmp_path / "ring")
    assert found["masked"] and found["detail"] == "DB_PASSWORD=*** psql"


@pytest.mark.parametrize("content", [b"x", b"notes\n" * 1000, bytes(SMALL),
                                     b"SHIMRING\x02" + bytes(SMALL)],
                         ids=["byte", "text", "zeroes", "later-version"])
def test_another_file_is_left_alone(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert try_write(tmp_path / "file", record("ls")).returncode == 1
    assert (tmp_path / "file").read_bytes() == content
    complaint = shimlog("--log", tmp_path / "file", status=2).stderr
    assert ("later" if content.startswith(b"SHIMRING") else "not a ring") in complaint


def test_a_fifo_blocks_nobody(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert b"not a ring" in try_write(tmp_path / "fifo", record("ls")).stderr
    assert "not a ring" in shimlog("--log", tmp_path / "fifo", status=2).stderr


def test_a_writer_stopped_while_making_the_ring_holds_nobody_up(tmp_path):
    with open(tmp_path / "ring", "wb") as empty:
        fcntl.lockf(empty, fcntl.LOCK_EX, 1)
        write(tmp_path / "ring", *numbered(1, 100))
    assert summary(entries(tmp_path / "ring"))[-1] == "100"


def test_first_writers_agree_on_one_ring(tmp_path):
    for attempt in range(10):
        ring = tmp_path / str(attempt) / "ring"
        subprocess.run([BUILD / "ringstorm", ring, "0", "16", "64", "0"], check=True,
                       stdout=subprocess.DEVNULL)
        assert [each["seq"] for each in entries(ring) if "argv" in each] == list(range(1, 65))


@pytest.mark.parametrize("length, kept", [
    (0, []), (20, []), (BLOCK, ["missing:3"]), (2 * BLOCK, ["1", "missing:2"])])
def test_a_truncated_ring_goes_on(tmp_path, length, kept):
    write(tmp_path / "ring", *numbered(1, 3))
    os.truncate(tmp_path / "ring", length)
    write(tmp_path / "ring", record("echo", "after"))
    assert summary(entries(tmp_path / "ring")) == kept + ["after"]


def test_a_scribbled_header_costs_no_record(tmp_path):
    write(tmp_path / "ring", *numbered(1, 70))
    before = summary(entries(tmp_path / "ring"))
    overwrite(tmp_path / "ring", 0, b"\xff" * BLOCK)
    assert summary(entries(tmp_path / "ring", status=1)) == before
    write(tmp_path / "ring", *numbered(71, 71))
    assert summary(entries(tmp_path / "ring")) == ["overwritten:7"] + words(8, 71)


def test_damage_costs_only_the_records_it_touches(tmp_path):
    write(tmp_path / "ring", *numbered(1, 5), record("cc", "x" * 1000), *numbered(7, 7))
    overwrite(tmp_path / "ring", 3 * BLOCK - 1, b"!!")
    overwrite(tmp_path / "ring", (1 + SMALL_CAPACITY) * BLOCK + 100, b"!")
    assert summary(entries(tmp_path / "ring", status=1)) == [
        "1", "damaged:2", "4", "5", "damaged:1", "7"]
    assert "damaged records: 3" in shimlog("--log", tmp_path / "ring", status=1).stderr


def test_writers_outlive_a_ring_that_is_deleted_cut_and_scribbled_on(tmp_path):
    ring, chance = tmp_path / "ring", random.Random(1)
    harms = [ring.unlink, lambda: os.truncate(ring, chance.choice([0, 9, 700, 9000])),
             lambda: overwrite(ring, chance.randrange(64, 9000), chance.randbytes(300))]
    for _ in range(5):
        with subprocess.Popen([BUILD / "ringfill", "--size", str(SMALL), ring, "3000"]) as writer:
            while writer.poll() is None:
                try:
                    chance.choice(harms)()
                except FileNotFoundError:
                    pass
        assert writer.returncode in (0, 1)


def test_records_lost_to_a_full_disk_are_counted(tmp_path):
    result = on_small_disk(tmp_path, """
        ringfill disk/ring 7
        cat /dev/zero > disk/ballast || true
        ringfill disk/ring 1 || echo $?
        rm disk/ballast
        ringfill disk/ring 1
        shimlog --json --log disk/ring > saved""")
    assert result.stdout == "1\n" and "the disk is full" in result.stderr
    assert summary(entries(tmp_path / "saved"))[7:] == ["missing:1", "agent.js"]


def test_writers_and_readers_killed_at_random(tmp_path):
    logstorm.check_killed_writers(tmp_path, 40_000)


def test_read_plus_lost_is_written(tmp_path):
    assert logstorm.check_overrun(tmp_path, 40_000, size=1 << 20)["overwritten"] > 0


@pytest.mark.parametrize("name", ["ring-v1", "archive-v1"])
def test_version_1_is_still_read(name):
    assert entries(FIXTURES / name) == entries(FIXTURES / "log-v1.jsonl")
    assert entries(FIXTURES / name)[-1]["user"] == "dev"


def test_version_1_with_origins_and_commands_is_still_read():
    found = entries(FIXTURES / "ring-v1-origins")
    assert [(each.get("origin"), each.get("command"), each["argv"][-1]) for each in found] == [
        ("call", "make café", "eval 'make café'"), (None, None, "café"),
        ("user-hook", None, "stop"), ("user-server", None, "serve"), ("project", None, "lint")]


def test_a_ring_from_before_those_fields_takes_them(tmp_path):
    ring = shutil.copy(FIXTURES / "ring-v1", tmp_path / "ring")
    before = entries(ring)
    write(ring, record("bash", "-c", "eval ls", origin=1, command="ls"))
    *_, previous, new = entries(ring)
    assert previous == before[-1] and (new["ring"], new["seq"]) == (
        previous["ring"], previous["seq"] + 1)
    assert (new["origin"], new["command"], new["argv"][-1]) == ("call", "ls", "eval ls")
