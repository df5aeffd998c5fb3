"""After random calls and edits, every earlier state can be restored exactly."""
import concurrent.futures
import os
import random
import signal
import time

import pytest
from undoing import GIT, in_own_mounts, is_sound, listed, restore, shell, state

NAMES = ["a", "b", "d", "d/a", "d/e", "d/e/a", "target/a", "with space"]
STEPS = 14


def random_call(chance, static):
    one, other = (f"'{chance.choice(NAMES)}'" for _ in range(2))
    text = chance.randrange(10 ** 6)
    return chance.choice([
        f"echo {text} >{one}", f"echo {text} >>{one}", f"rm -rf {one}", f"mv {one} {other}",
        f"mkdir -p {one}", f"cp -r {one} {other}", f"ln -sfT {text} {one}", f"chmod 750 {one}",
        f"rm -rf {one}; mkdir -p {one}; echo {text} >{one}/a", f"mv {one} $(mktemp -d)",
        f"python3 -c \"open({one}, 'w').write('{text}')\"",
        f"python3 -c \"import shutil; shutil.rmtree({one})\"", f"{static} {one} {text}",
        f"git add -A; {GIT} commit -qm {text}", "git reset -q --hard", "git clean -qfdx",
        f"{GIT} stash -qu"])


def random_step(chance, session, static):
    name, text = chance.choice(["a", "b", "own"]), str(chance.random())
    path = session.box.workspace / name
    if chance.random() > 0.3 or path.is_dir() or path.is_symlink():
        session(random_call(chance, static))
        return
    chance.choice([session.write, session.replace])(name, text)


@pytest.fixture
def static(project):
    source = project.write(project.outside / "put.c", """
        #include <stdio.h>
        int main(int count, char **words) {
            FILE *file = fopen(words[1], "w");
            return !file || fputs(words[2], file) < 0;
        }""")
    shell(project, f"gcc -static {source} -o put; mv put ../temp")
    return project.temp / "put"


def assert_each_comes_back(box, states, restore_exactly):
    reached = [state(box.workspace)]
    for number in sorted(listed(box), reverse=True):
        restore_exactly(number)
        reached.append(state(box.workspace))
    assert [step for step, each in enumerate(states) if each not in reached] == [], listed(box)
    shell(box, "git fsck --no-dangling")


@pytest.mark.parametrize("seed", range(3))
def test_with_the_keeper_killed_at_random(project, start, static, route, seed):
    chance, states = random.Random(f"{route}{seed}"), []
    for _ in range(2):
        session = start()
        keeper = session.keeper
        for _ in range(STEPS // 2):
            states.append(state(project.workspace))
            random_step(chance, session, static)
        states.append(state(project.workspace))
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(session, random_call(chance, static))
            time.sleep(chance.random() / 50)
            os.kill(keeper, signal.SIGKILL)
        session.wait_for_keeper()
        session.close()
    assert_each_comes_back(project, states, lambda number: restore(project, "--exact", str(number)))
    assert is_sound(project)


@pytest.mark.parametrize("route", ["preload"])
@pytest.mark.parametrize("seed", range(2))
def test_on_a_disk_that_fills_up(project, start, static, seed):
    """What changes while it is full cannot be saved, but nothing before or after is harmed."""
    chance, states, uid = random.Random(seed), [], project.uid
    folder = project.ring.parent / "ring.d/checkpoints"
    shell(project, f"mkdir -p {folder}")
    session = start(before=in_own_mounts(
        project, f"mount -t tmpfs -o size=8m,uid={uid},mode=700 none {folder}"))
    inside = ["nsenter", f"--target={session.agent.pid}", "--mount", f"--wdns={project.workspace}",
              f"--setuid={uid}", f"--setgid={uid}"]
    bare = project.bare
    project.bare = lambda *words, **options: bare(*inside, *words, **options)
    full = chance.randrange(2, 6)
    for step in range(STEPS):
        if not full < step <= full + 4:
            states.append(state(project.workspace))
        if step == full:
            session("true")
        if full <= step < full + 4:
            project.bare("sh", "-c", f"cat /dev/zero >>{folder}/.filler")
        if step == full + 4:
            project.bare("rm", folder / ".filler")
        random_step(chance, session, static)
    assert_each_comes_back(project, states, lambda number: restore(project, "--exact", str(number)))
