"""Codex and Claude Code hand their work to a daemon that every project shares."""
import time

import pytest
from terminal import PATIENCE, Conversation, Terminal
from world import ROUTES

STEP = "python3 store.py"
STORE = """\
    import os
    try:
        open(os.path.expanduser("~/stored"), "w")
    finally:
        open("ran", "w")
    """
BACKGROUND = ["claude", "--dangerously-skip-permissions", "--bg", "Run the steps."]


def prepare(world):
    """There are two projects, the workspace and `outside`."""
    for project in (world.workspace, world.outside):
        world.write(project / "store.py", STORE)
    world.answer_first_questions()
    world.script([STEP])


def wait_for_file(path):
    deadline = time.monotonic() + PATIENCE
    while not path.exists():
        assert time.monotonic() < deadline, path
        time.sleep(0.1)


def has_codex_daemon(world):
    return "--managed-daemon" in world.bare("ps", "-eww", "-o", "args").stdout


@pytest.fixture
def old_codex_daemon(world_for):
    world = world_for("codex")
    prepare(world)
    Conversation(world, "unguarded").quit()
    assert has_codex_daemon(world)
    return world


def test_codex_is_guarded_beside_an_old_daemon(old_codex_daemon, route):
    world = old_codex_daemon
    world.policy("include @strict")
    assert "PermissionError" in Conversation(world, route).ask_for(STEP)[0]
    assert not (world.home / "stored").exists() and world.calls() == [STEP]

    # The daemon still serves a plain Codex, and its commands are free.
    Conversation(world, "unguarded", name="plain").ask_for(STEP)
    assert (world.home / "stored").exists() and world.calls() == [STEP]


def test_codex_is_ended_if_it_turns_to_the_old_daemon_after_all(old_codex_daemon):
    world = old_codex_daemon
    world.add_rules("disable agents.codex-daemon")
    terminal = Terminal(world, "guarded", *ROUTES["run"], "codex")
    terminal.wait_for("Exit status 125.")
    assert "Stop that daemon" in terminal.screen() and has_codex_daemon(world)


def test_a_guarded_codex_leaves_no_daemon(world_for, route):
    world = world_for("codex")
    Conversation(world, route).quit()
    assert not has_codex_daemon(world)


def in_background(world, route, project):
    return world.bare("env", "-C", project, *ROUTES[route], *BACKGROUND)


def test_claude_in_the_background_is_guarded_after_run_has_ended(world_for, route):
    world = world_for("claude")
    prepare(world)
    started = in_background(world, route, world.workspace)
    assert started.returncode == 0, started.stderr
    wait_for_file(world.workspace / "ran")
    assert not (world.home / "stored").exists() and world.calls() == [STEP]
    assert world.refused_housekeeping() == []

    job = started.stdout.split("claude attach ")[1].split()[0]
    Terminal(world, "attached", "claude", "attach", job).wait_for("Run the steps.")
    assert world.bare("claude", "stop", job).returncode == 0


@pytest.mark.parametrize("first", ["unguarded", "run"])
def test_claude_gives_no_work_to_the_daemon_of_another_project(world_for, first, route):
    world = world_for("claude")
    prepare(world)
    assert in_background(world, first, world.workspace).returncode == 0
    wait_for_file(world.workspace / "ran")
    assert (world.home / "stored").exists() == (first == "unguarded")

    refused = in_background(world, route, world.outside)
    assert refused.returncode == {"run": 125, "preload": 126}[route]
    assert "Stop that daemon" in refused.stderr
    assert world.bare("claude", "daemon", "stop", "--any").returncode == 0
    assert not (world.outside / "ran").exists()
    assert not list((world.home / ".claude/daemon").glob("dispatch/*.json"))

    (world.home / "stored").unlink(missing_ok=True)
    assert in_background(world, route, world.outside).returncode == 0
    wait_for_file(world.outside / "ran")
    assert not (world.home / "stored").exists()


def test_a_plain_claude_works_but_not_in_a_sessions_daemon(world_for):
    world = world_for("claude")
    prepare(world)
    assert in_background(world, "run", world.workspace).returncode == 0
    wait_for_file(world.workspace / "ran")
    assert in_background(world, "unguarded", world.outside).returncode == 0
    wait_for_file(world.outside / "ran")
    assert (world.home / "stored").exists()
    assert "socket" in world.reasons() and world.calls() == [STEP]


def test_without_the_guard_one_daemon_serves_both_projects(world_for):
    world = world_for("claude")
    prepare(world)
    for project in (world.workspace, world.outside):
        assert in_background(world, "unguarded", project).returncode == 0
        wait_for_file(project / "ran")
    assert world.bare("ps", "-eww", "-o", "args").stdout.count(" daemon run ") == 1
