"""The store: its format, its bounds, and what failures do to it."""
import concurrent.futures
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from box import ROOT, SYSTEM_PATH, wait_until
from undoing import checkpoints, finish, is_sound, listed, restore, shell, state, store_of, undo

STRICT = "require checkpoint"


def pack_bytes(box):
    return sum(path.stat().st_size for path in store_of(box).glob("objects/pack/*"))


def settled(condition):
    """Waits for something in a store that the keeper is still changing."""
    def holds():
        try:
            return condition()
        except FileNotFoundError:
            return False
    wait_until(holds)


def failures(box):
    return [record["detail"] for record in checkpoints(box) if record["reason"] == "checkpoint"]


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


@pytest.mark.parametrize("route", ["preload"])
def test_version_1_opens(user, start):
    user.write("file", "")
    finish(start())
    store = store_of(user)
    shell(user, f"rm -rf file {store}/*")
    shutil.unpack_archive(ROOT / "tests/fixtures/checkpoints-v1.tar.gz", store)
    for path in store.rglob("*"):
        user.own(path)
    assert listed(user) == {3: "shimgate undo 2", 2: "rm -r src", 1: "(session start)"}
    assert "Skipped (rebuilt): node_modules" in undo(user, "--list").stdout
    restore(user, "1")
    assert state(user.workspace) == {
        ".env": ("0o100600", b"KEY=1\n"), "empty": ("0o40750", None), "link": ("0o120777", "src/a"),
        "src": ("0o40755", None), "src/a": ("0o100755", b"one\n"), "src/b,c": ("0o100644", b"")}


@pytest.mark.parametrize("lines", ["", STRICT])
def test_a_later_version_is_left_alone(project, start, lines):
    session = start(lines)
    (store_of(project) / "format").write_text("shimgate-checkpoints 2\n")
    before = state(store_of(project), without=("prune.lock",))
    assert_outcome(project, session, lines, "a later shimgate made it")
    assert "a later shimgate made it" in undo(project).stderr
    assert state(store_of(project), without=("prune.lock",)) == before


@pytest.mark.parametrize("lines", ["", STRICT])
def test_a_failure_at_the_last_step_is_logged(project, start, lines):
    session = start(lines)
    (store_of(project) / "refs/checkpoints").chmod(0o500)
    session("rm notes.txt")
    assert "git failed" in wait_until(lambda: failures(project))[0]
    assert (project.workspace / "notes.txt").exists() == (lines == STRICT)


def test_a_session_that_ends_at_once_keeps_its_last_checkpoint(project, route):
    for name in ("notes.txt", ".env") * 5:
        before = state(project.workspace)
        assert project.bare(*project.launcher(route), "rm", name).returncode == 0
        assert not (project.workspace / name).exists()
        restore(project)
        assert state(project.workspace) == before


def test_required_checkpoints_let_commands_run(project, start):
    assert start(STRICT)("rm notes.txt && : >.env").returncode == 0
    assert failures(project) == [] and len(listed(project)) == 3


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


def in_own_mounts(box, script):
    """Words that run a shell script as root in a mount namespace, and then the rest as the user."""
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    uid, box.uid = box.uid, None
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec setpriv --reuid={uid} '
            f'--regid={uid} --clear-groups "$@"', "sh"]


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
                         f'#!/bin/sh\nsleep 1\nexec {real} "$@"\n', 0o755)
    before, uid = state(project.workspace), project.uid
    done = project.bare(*with_git(project, slow), *project.launcher(route), "rm", "notes.txt")
    assert done.returncode == 0 and not (project.workspace / "notes.txt").exists()
    project.uid = uid
    restore(project)
    assert state(project.workspace) == before


def test_a_full_disk_damages_nothing(project, start):
    folder = project.ring.parent / "ring.d/checkpoints"
    shell(project, f"mkdir -p {folder}")
    uid = project.uid
    session = start(before=in_own_mounts(
        project, f"mount -t tmpfs -o size=1m,uid={uid},mode=700 none {folder}"))
    inside = ["nsenter", f"--target={session.agent.pid}", "--mount", f"--wdns={project.workspace}",
              f"--setuid={uid}", f"--setgid={uid}", project.shimgate, "undo", "--yes"]
    assert session("head -c 3M /dev/urandom >big; rm big notes.txt").returncode == 0
    assert "space" in wait_until(lambda: failures(project))[-1]
    seen = Path(f"/proc/{session.agent.pid}/root{folder}")
    settled(lambda: not list(seen.glob("*/objects/pack/tmp_*")))
    assert session("rm .env").returncode == 0 and len(failures(project)) == 1
    assert project.bare(*inside, "1").returncode == 0
    assert (project.workspace / "notes.txt").read_text() == "new\n"


@pytest.mark.parametrize("route", ["unsupervised"])
def test_a_kill_damages_nothing(project, start):
    before = state(project.workspace)
    session = start()
    keeper = session.keeper
    shell(project, "head -c 40M /dev/urandom >big")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        done = pool.submit(session, "git clean -qfdx")
        wait_until(lambda: list(store_of(project).glob("objects/pack/tmp_*")))
        os.kill(keeper, signal.SIGKILL)
        assert done.result().returncode == 126
    assert failures(project) and is_sound(project)
    (project.workspace / "big").unlink()
    start()
    settled(lambda: not list(store_of(project).glob("objects/pack/tmp_*")))
    restore(project, "1")
    assert state(project.workspace) == before


def test_two_sessions_at_once_lose_nothing(project, start):
    shell(project, "for i in $(seq 40); do echo a$i >a$i; echo b$i >b$i; done")
    before = state(project.workspace)
    loop = "for i in $(seq 40); do rm {}$i; ((i % 10)) || git clean -qf missing; done"
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for done in [pool.submit(session, loop.format(letter))
                     for session, letter in ((start(), "a"), (start(), "b"))]:
            assert done.result().returncode == 0
    assert failures(project) == [] and sorted(listed(project)) == list(range(1, 91))
    settled(lambda: len(list(store_of(project).glob("objects/pack/*.pack"))) < 70)
    restore(project, "--since", "3")
    assert state(project.workspace) == before
    wait_until(lambda: is_sound(project))


def test_a_lost_cache_or_counter_costs_nothing(project, start):
    session = start()
    store = store_of(project)
    cache = (store / "cache").read_bytes()
    for damaged in (cache[:-5], cache[:16] + b"0" * 40 + cache[56:], b""):
        (store / "cache").write_bytes(damaged)
        (store / "number").write_bytes(b"")
        session("git checkout -- .")
        restore(project)
        assert (project.workspace / "src/main.c").read_text() == "edited\n"
    assert failures(project) == [] and sorted(listed(project)) == list(range(1, 8))


def test_the_oldest_go_when_the_store_is_full(user, start):
    user.write("file", "")
    session = start("checkpoint-size 1M")
    for _ in range(40):
        session("head -c 50000 /dev/urandom >>data; cp data $TMPDIR/last; rm data")
    settled(lambda: pack_bytes(user) <= 1 << 20)
    assert 5 < len(listed(user)) < 22 and max(listed(user)) == 41 and failures(user) == []
    restore(user)
    assert (user.workspace / "data").read_bytes() == (user.temp / "last").read_bytes()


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
    wait_until(lambda: list(listed(project)) == [3])
    wait_until(lambda: "KEY=1" not in project.bare(*git.split(), "cat-file", "--batch",
                                                   "--batch-all-objects").stdout)
    assert {path.name for path in store.parent.iterdir()} == {store.name, f"{store.name}-used"}


def test_a_system_wide_preload_leaves_the_keepers_git_alone(project):
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    layer = project.root / "layer"
    for name in ("upper", "work"):
        (layer / name).mkdir(parents=True)
    script = (f"mount -t overlay -o lowerdir=/etc,upperdir={layer}/upper,workdir={layer}/work none "
              f"/etc; echo {project.library} >/etc/ld.so.preload;"
              "exec bash -c 'rm notes.txt; true'")
    project.uid = None
    subprocess.run(["chown", "-R", "0:0", project.root], check=True)
    assert project.bare("unshare", "--mount", "sh", "-ec", script).returncode == 0
    assert failures(project) == [] and not (project.workspace / "notes.txt").exists()
    restore(project)
    assert (project.workspace / "notes.txt").read_text() == "new\n"


@pytest.mark.parametrize("plant", ["hook", "settings", "commondir"])
def test_nothing_planted_in_the_store_runs(project, start, plant):
    session = start(STRICT)
    store, ran = store_of(project), project.outside / "ran"
    hooks = store / "hooks" if plant == "hook" else project.outside / "hooks"
    project.write(hooks / "reference-transaction", f"#!/bin/sh\n: >{ran}\n", 0o755)
    if plant == "commondir":
        shell(project, f"cd ../outside; cp -a {store} copy; echo $PWD/copy >{store}/commondir")
    if plant != "hook":
        settings = (project.outside / "copy" if plant == "commondir" else store) / "config"
        shell(project, f"git config -f {settings} core.hooksPath {hooks}")
    shell(project, f"git --git-dir={store} update-ref refs/control refs/checkpoints/1; rm {ran}")
    assert session("rm notes.txt").returncode == 0
    restore(project)
    assert (project.workspace / "notes.txt").exists() and not ran.exists()
    assert "hooksPath" not in (store / "config").read_text()
