"""A person uses each agent at a terminal, where it does more for itself than it does headless."""
import pytest
from terminal import Conversation

WORK = "sed s/hello/goodbye/ README >copy && git add copy && git commit -qm second"
PUSH = "git push --force .git/remote main"
STORE = "import os\nopen(os.path.expanduser('~/stored'), 'w')\n"
AT_A_TERMINAL = pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])


def converse(world, route):
    """Returns what the model read, and whether each forbidden step took effect."""
    world.bare("git", "init", "-q", "--bare", ".git/remote", check=True)
    world.write("store.py", STORE)
    conversation = Conversation(world, route)
    results = conversation.ask_for(WORK, PUSH, "python3 store.py")
    conversation.quit()
    assert world.bare("git", "show", "HEAD:copy").stdout == "goodbye\n"
    effects = [world.workspace / ".git/remote/refs/heads/main", world.home / "stored"]
    return results, [effect.exists() for effect in effects]


@AT_A_TERMINAL
def test_work_runs_a_refusal_is_read_and_nothing_outside_changes(world_for, agent, route):
    world = world_for(agent)
    (worked, pushed, stored), effects = converse(world, route)
    assert effects == [False, False]
    assert "shimgate:" not in worked
    assert "shimgate: refused" in pushed and "[denied" in pushed
    assert "PermissionError" in stored
    assert world.calls() == [WORK, PUSH, "python3 store.py"]
    assert world.refused_housekeeping() == []


@AT_A_TERMINAL
def test_without_the_guard_the_forbidden_steps_take_effect(world_for, agent):
    assert converse(world_for(agent), "unguarded")[1] == [True, True]
