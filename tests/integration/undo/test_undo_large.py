"""What there is no room to copy. With a store of 1M, that is any file over 51 KiB."""
import os

import pytest
from undoing import finish, in_own_mounts, restore, shell, state, store_of, text_of, undo

SMALL_STORE = "checkpoint-size 1M"


@pytest.fixture
def data(project):
    shell(project, "mkdir data; head -c 2M /dev/urandom >data/big; truncate -s 3M data/big")
    return project


@pytest.mark.parametrize("command", [
    "git clean -qfd", "rm -rf data", "python3 -c 'import shutil; shutil.rmtree(\"data\")'",
    "gzip -1 data/big", "echo a >a; mv a data/big", "mv data $TMPDIR; rm -r $TMPDIR/data",
    "mv data/big renamed", "git clean -qfd -e data; gzip -1 data/big && rm -r data"])
def test_a_deleted_file_of_any_size_comes_back(data, start, command):
    before = state(data.workspace)
    done = start(SMALL_STORE)(command)
    assert done.returncode == 0, done.stderr
    restore(data, "--exact")
    assert state(data.workspace) == before
    assert (data.workspace / "data/big").stat().st_nlink == 1
    restore(data, "1")


def test_a_file_that_stays_is_left_with_one_name(data, start):
    session = start(SMALL_STORE)
    session("git clean -qfd -e data")
    finish(session)
    assert (data.workspace / "data/big").stat().st_nlink == 1


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_repository_comes_back_whole_or_not_as_one(user, start, is_pruned):
    shell(user, "git init -q lib; cd lib; head -c 200K /dev/urandom >a; git add a;"
                "git commit -qm Only; git rm -q a; git commit -qm Gone; git gc -q")
    session = start(SMALL_STORE)
    assert session("rm -rf lib").returncode == 0
    if is_pruned:
        shell(user, f"rm -r {store_of(user)}/kept")
    done = undo(user, "--yes")
    assert done.returncode == is_pruned and ("not whole" in done.stderr) == is_pruned
    assert (user.workspace / "lib/.git").exists() != is_pruned
    assert is_pruned or "Only" in shell(user, "cd lib; git fsck; git log")


@pytest.mark.parametrize("command, name", [
    (": >data/big", "data/big"), ("truncate -s0 data/big", "data/big"),
    ("cp notes.txt data/big", "data/big"), ("dd if=notes.txt of=data/big", "data/big"),
    ("rm -f shut", "shut")])
def test_what_cannot_be_saved_is_named_and_refused_until_it_is_allowed(data, start, command, name):
    if os.geteuid() == 0 and data.uid is None:
        pytest.skip("root reads everything")
    data.write("shut", "secret", 0)
    session = start(SMALL_STORE)
    notes = [session.agent.stderr.readline() for _ in range(2)]
    assert "no room" in notes[0] and "data/big" in notes[0] and "shut" in notes[1]
    path = data.workspace / name
    size = path.stat().st_size
    done = session(command)
    assert done.returncode and f"{name} cannot be saved" in done.stderr
    assert path.stat().st_size == size
    allowed = data.bare(data.shimgate, "allow", "--last", "--yes")
    assert f"rebuilt /{name}" in allowed.stdout, allowed.stderr
    assert session(command).returncode == 0
    assert not path.exists() or path.stat().st_size != size


def test_an_unseen_write_makes_the_undo_say_so(data, start):
    start(SMALL_STORE)("python3 -c 'open(\"data/big\", \"w\")'; rm notes.txt")
    done = undo(data, "--yes")
    assert done.returncode == 1 and "data/big was not restored" in done.stderr
    assert text_of(data, "notes.txt") == "new\n"


def test_with_the_store_on_another_file_system_its_deletion_is_refused(data, start):
    folder = data.ring.parent / "ring.d/checkpoints"
    shell(data, f"mkdir -p {folder}")
    session = start(SMALL_STORE, before=in_own_mounts(
        data, f"mount -t tmpfs -o size=2m,uid={data.uid},mode=700 none {folder}"))
    for command in ("rm -r data", "git clean -qfd"):
        assert "data/big cannot be saved" in session(command).stderr
    assert session("git reset -q --hard; rm notes.txt").returncode == 0
    assert (data.workspace / "data/big").exists()


def test_source_is_saved_before_bulk(project, start):
    shell(project, """mkdir aaa node_modules target; echo aaa >>.gitignore
        for name in src/a.c target/cpu.c; do head -c 9000 /dev/urandom >$name; git add $name; done
        git commit -qm More; echo edit | tee -a src/a.c target/cpu.c; seq 5000 >notes.txt
        for bulk in aaa node_modules; do head -c 600K /dev/urandom | split -b 1K - $bulk/; done""")
    before = state(project.workspace)
    start(SMALL_STORE)("git reset -q --hard; python3 -c 'open(\"notes.txt\", \"w\")'")
    restore(project)
    assert state(project.workspace) == before
