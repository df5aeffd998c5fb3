"""The store: its format, its bounds, and what failures do to it."""
import concurrent.futures
import os
import re
import shutil
import signal
import subprocess
import time

import pytest
from box import ROOT, SYSTEM_PATH, wait_until
from undoing import (failures, finish, in_own_mounts, is_sound, listed, restore, shell, state,
                     store_of, text_of, undo)

STRICT = "require checkpoint"


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def assert_outcome(box, session, lines, cause):
    """Without `require checkpoint` the commands run, and with it they are refused."""
    for command, name in (("rm notes.txt", "notes.txt"), (": >.env", ".env")):
        before = state(box.workspace)[name]
        done = session(command)
        assert (state(box.workspace).get(name) == before) == (lines == STRICT), command
        assert (done.returncode != 0) == ("[checkpoint]" in done.stderr) == (lines == STRICT)
        assert cause in failures(box)[-1]
    assert box.reasons() == ["checkpoint"] * 2 * (lines == STRICT)
    assert session("echo fresh >fresh; cat fresh").stdout == "fresh\n"


def take_store(box, session, fixture):
    finish(session)
    store = store_of(box)
    shell(box, f"rm -rf {store}/*")
    shutil.unpack_archive(ROOT / "tests/fixtures" / fixture, store)
    for path in store.rglob("*"):
        box.own(path)


@pytest.mark.parametrize("route", ["preload"])
def test_version_1_with_steps_opens(user, start):
    take_store(user, start(), "checkpoints-v1-steps.tar.gz")
    assert listed(user) == {3: "rm big", 2: "echo two >src/a", 1: "(session start)"}
    restore(user)
    assert state(user.workspace) == {"big": ("0o100644", bytes(60000))}
    restore(user, "1", "src")
    assert text_of(user, "src/a") == "one\n"


@pytest.mark.parametrize("route", ["preload"])
def test_version_1_opens(user, start):
    take_store(user, start(), "checkpoints-v1.tar.gz")
    assert listed(user) == {3: "shimgate undo 2", 2: "rm -r src", 1: "(session start)"}
    assert "Skipped (rebuilt): node_modules" in undo(user, "--list").stdout
    done = undo(user, "--yes", "1")
    assert done.returncode == 1 and "node_modules was not restored" in done.stderr
    assert state(user.workspace) == {
        ".env": ("0o100600", b"KEY=1\n"), "empty": ("0o40750", None), "link": ("0o120777", "src/a"),
        "src": ("0o40755", None), "src/a": ("0o100755", b"one\n"), "src/b,c": ("0o100644", b"")}
    start()("rm src/a")
    restore(user)
    assert text_of(user, "src/a") == "one\n" and is_sound(user)


@pytest.mark.parametrize("lines", ["", STRICT])
def test_a_later_version_is_left_alone(project, start, lines):
    session = start(lines)
    (store_of(project) / "format").write_text("shimgate-checkpoints 2\n")
    before = state(store_of(project), without=("sessions",))
    assert_outcome(project, session, lines, "a later shimgate made it")
    assert "a later shimgate made it" in undo(project).stderr
    assert state(store_of(project), without=("sessions",)) == before


def test_a_step_that_git_cannot_store_is_logged_and_waits(project, start):
    session = start()
    refs = store_of(project) / "refs/checkpoints"
    refs.chmod(0o500)
    session("rm notes.txt")
    assert "git failed" in wait_until(lambda: failures(project))[0]
    assert project.listed("calls")[-1]["checkpoints"] == []
    refs.chmod(0o700)
    restore(project)
    assert text_of(project, "notes.txt") == "new\n"


def test_a_session_that_ends_at_once_keeps_its_last_checkpoint(project, route):
    for name in ("notes.txt", ".env") * 5:
        before = state(project.workspace)
        assert project.bare(*project.launcher(route), "rm", name).returncode == 0
        assert not (project.workspace / name).exists()
        restore(project)
        assert state(project.workspace) == before


def test_required_checkpoints_let_commands_run(project, start):
    assert start(STRICT)("rm notes.txt && : >.env").returncode == 0
    assert failures(project) == [] and len(listed(project)) > 1


@pytest.mark.parametrize("lines", ["", STRICT])
def test_a_store_that_commands_could_write_is_not_used(project, start, lines):
    project.env["SHIMGATE_LOG"] = project.temp / "ring"
    assert_outcome(project, start(lines), lines, "commands can write in")
    assert "commands can write in" in project.bare(project.shimgate, "doctor").stdout


@pytest.mark.parametrize("lines", ["", STRICT])
@pytest.mark.parametrize("command", ["rm notes.txt", "echo >notes.txt"])
def test_with_a_dead_keeper_nothing_is_lost_and_both_are_told(project, start, lines, command):
    session = start(lines)
    session.kill_keeper()
    done = session(command)
    assert done.returncode and re.search("shimgate: refused.*(keeper|supervisor)", done.stderr)
    assert (project.workspace / "notes.txt").read_text() == "new\n"
    assert "keeper has died" in session.agent.communicate("")[1]


def test_a_stopped_keeper_is_continued_and_the_person_is_told(project, start):
    session = start()
    os.kill(session.keeper, signal.SIGSTOP)
    assert session("rm notes.txt").returncode == 0
    assert "stopped the session's keeper" in session.agent.communicate("")[1]
    restore(project)
    assert (project.workspace / "notes.txt").read_text() == "new\n"


def with_git(box, stand_in):
    return in_own_mounts(box, "for git in /usr/bin/git /usr/local/bin/git; do "
                         f"[ ! -e $git ] || mount --bind {stand_in} $git; done")


@pytest.mark.parametrize("lines", ["", STRICT])
def test_without_git(project, start, lines):
    session = start(lines, before=with_git(project, "/dev/null"))
    assert_outcome(project, session, lines, "git is not installed")


def test_the_keeper_stays_until_a_slow_git_has_stored_the_last_checkpoint(project, route):
    real = shutil.copy(shutil.which("git", path=SYSTEM_PATH), project.outside)
    slow = project.write(project.outside / "slow",
                         f'#!/bin/sh\nsleep 0.2\nexec {real} "$@"\n', 0o755)
    before, uid = state(project.workspace), project.uid
    done = project.bare(*with_git(project, slow), *project.launcher(route), "rm", "notes.txt")
    assert done.returncode == 0 and not (project.workspace / "notes.txt").exists()
    project.uid = uid
    restore(project)
    assert state(project.workspace) == before


@pytest.mark.parametrize("lines", ["", "include @strict"])
def test_on_a_full_disk_the_failure_is_shown_and_room_can_be_made(project, start, lines):
    folder = project.ring.parent / "ring.d/checkpoints"
    shell(project, f"mkdir -p {folder}")
    uid = project.uid
    session = start(lines, before=in_own_mounts(
        project, f"mount -t tmpfs -o size=2m,uid={uid},mode=700 none {folder}"))
    inside = ["nsenter", f"--target={session.agent.pid}", "--mount", f"--wdns={project.workspace}",
              f"--setuid={uid}", f"--setgid={uid}"]
    fill = [*inside, "sh", "-c", f"cat /dev/zero >>{folder}/.filler"]
    for round in range(2):
        project.bare(*inside, project.shimgate, "undo", "--list")
        project.bare(*fill)
        assert session(f"echo {round} >new{round}").returncode == 0
    assert session("rm -rf src").returncode == 0
    assert (session("rm new1").returncode != 0) == bool(lines)
    assert any("space" in cause for cause in failures(project))
    assert project.listed("calls")[-2]["checkpoints"] == []
    project.bare(*inside, "rm", folder / ".filler")
    assert project.bare(*inside, project.shimgate, "undo", "--yes", "src").returncode == 0
    assert text_of(project, "src/main.c") == "edited\n"


@pytest.mark.parametrize("route", ["unsupervised"])
def test_a_call_whose_keeper_was_killed_can_be_taken_back(project, start):
    session = start()
    keeper = session.keeper
    shell(project, "mkfifo ../temp/go")
    session("echo good >notes.txt")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        done = pool.submit(session, "read <$TMPDIR/go; echo broken >notes.txt")
        with open(project.temp / "go", "w"):
            os.kill(keeper, signal.SIGKILL)
        done.result()
    assert text_of(project, "notes.txt") == "broken\n"
    restore(project, "--call", project.listed("calls")[-1]["call"])
    assert text_of(project, "notes.txt") == "good\n" and is_sound(project)


def test_two_sessions_at_once_lose_nothing(project, start):
    shell(project, "for i in $(seq 25); do echo a$i >a$i; echo b$i >b$i; done")
    before = state(project.workspace)

    def remove_all(session, letter):
        return [session(f"rm {letter}{i + 1}").returncode for i in range(25)]

    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert list(pool.map(remove_all, (start(), start()), "ab")) == [[0] * 25] * 2
    numbers = sorted(listed(project))
    assert failures(project) == [] and numbers == list(range(1, len(numbers) + 1))
    assert len(list(store_of(project).glob("objects/pack/*.pack"))) < 50
    restore(project, "2")
    assert state(project.workspace) == before and is_sound(project)


@pytest.mark.parametrize("route", ["preload"])
@pytest.mark.parametrize("damage", ["empty", "half", "byte", "gone"])
@pytest.mark.parametrize("is_running", [False, True])
def test_a_damaged_pack_loses_only_what_was_in_it(project, start, damage, is_running):
    shell(project, "head -c 50000 /dev/urandom >photo")
    photo = (project.workspace / "photo").read_bytes()
    session = start()
    session("echo second >notes.txt")
    session("rm notes.txt")
    pack = max(store_of(project).glob("objects/pack/*.pack"), key=lambda path: path.stat().st_size)
    if not is_running:
        finish(session)
    data = pack.read_bytes()
    middle = len(data) // 2
    pack.chmod(0o600)
    pack.write_bytes({"half": data[:middle], "byte": data[:middle] + b"oops" + data[middle + 4:]
                      }.get(damage, b""))
    if damage == "gone":
        pack.unlink()
    doctor = project.bare(project.shimgate, "doctor")
    assert doctor.returncode == 1 and "is damaged" in doctor.stdout
    session = session if is_running else start()
    restore(project, "notes.txt")
    assert text_of(project, "notes.txt") == "second\n"
    session("echo work >new")
    session("rm new photo")
    restore(project)
    assert text_of(project, "new") == "work\n"
    assert (project.workspace / "photo").read_bytes() == photo


@pytest.mark.parametrize("route", ["preload"])
def test_a_lost_cache_or_counter_costs_nothing(project, start):
    finish(start())
    store = store_of(project)
    cache = (store / "cache").read_bytes()
    for damaged in (cache[:-50], cache[:16] + b"0" * 40 + cache[56:], b""):
        (store / "cache").write_bytes(damaged)
        (store / "number").write_bytes(b"")
        session = start()
        session("git checkout -- .")
        finish(session)
        restore(project)
        assert text_of(project, "src/main.c") == "edited\n"
    assert failures(project) == [] and sorted(listed(project)) == list(range(1, 11))


@pytest.mark.parametrize("route", ["preload"])
@pytest.mark.parametrize("rebuild", [
    "head -c 95000 /dev/urandom >dist/app", "head -c 300000 /dev/urandom >dist/large",
    "head -c 95000 /dev/urandom | split -b 3000 - dist/$RANDOM"])
def test_churn_goes_first_when_the_store_is_full(user, start, rebuild):
    user.write("thesis.md", "first")
    session = start("checkpoint-size 2M")
    session("echo second >thesis.md")
    for round in range(40):
        session(f"rm -rf dist; mkdir dist; {rebuild}")
        if round == 3:
            session("rm thesis.md")
    finish(session)
    store = store_of(user)
    assert bytes_in(store / "objects") <= 2 << 20 and failures(user) == []
    assert bytes_in(store / "kept-new") <= 2 << 20
    restore(user, "thesis.md")
    assert text_of(user, "thesis.md") == "second\n"
    restore(user, "1", "thesis.md")
    assert text_of(user, "thesis.md") == "first" and is_sound(user)


@pytest.mark.parametrize("route", ["preload"])
def test_short_sessions_leave_nothing_behind(user, route):
    shell(user, "head -c 4800K /dev/urandom | split -b 100K")
    user.policy("include @default\ncheckpoint-size 20M")
    for milliseconds in range(0, 80, 10):
        user.bare(*user.launcher(route), "sleep", milliseconds / 1000)
    user.bare(*user.launcher(route), "sh", "-c", "ls; true")
    assert listed(user) and bytes_in(store_of(user)) < 6 << 20


def test_old_checkpoints_and_old_stores_go(project, start):
    session = start()
    session("rm .env")
    finish(session)
    store, long_ago = store_of(project), int(time.time()) - 40 * 86400
    git = f"git --git-dir={store}"
    shell(project, f"""
        export GIT_COMMITTER_DATE='{long_ago} +0000'
        for n in 1 2; do {git} update-ref refs/checkpoints/$n $(\
            {git} commit-tree -m old refs/checkpoints/$n^{{tree}}); done
        cp -r {store} {store}-old; cp -r {store} {store}-used
        touch -d @{long_ago} {store}-old/number""")
    start()
    wait_until(lambda: len(list(store.parent.iterdir())) == 2)
    assert list(listed(project)) == [3]
    assert "KEY=1" not in shell(project, f"{git} cat-file --batch --batch-all-objects")
    assert {path.name for path in store.parent.iterdir()} == {store.name, f"{store.name}-used"}


def test_a_system_wide_preload_leaves_the_keepers_git_alone(project):
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    layer = project.root / "layer"
    for name in ("upper", "work"):
        (layer / name).mkdir(parents=True)
    script = (f"mount -t overlay -o lowerdir=/etc,upperdir={layer}/upper,workdir={layer}/work none "
              f"/etc; echo {project.library} >/etc/ld.so.preload; bash -c 'rm notes.txt; true';"
              f"[ ! -e notes.txt ]; {project.shimgate} diff; exec {project.shimgate} undo --yes")
    project.uid = None
    subprocess.run(["chown", "-R", "0:0", project.root], check=True)
    done = project.bare("unshare", "--mount", "sh", "-ec", script)
    assert done.returncode == 0 and "-new" in done.stdout, done.stderr
    assert failures(project) == [] and text_of(project, "notes.txt") == "new\n"
