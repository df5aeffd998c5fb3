"""Agents that no preset describes, and programs on an SDK, work with no configuration."""
import pytest
from catalogue import SDKS, STRANGERS
from world import AGENTS_DIR

WORK = ["sed s/hello/goodbye/ README >copy", "git add copy", "git commit -qm second"]
PUSH = "git push --force .git/remote main"
CRUSHS_OWN = ("git branch", "git status", "git log", "head")


def work(world, route):
    """Returns what the model read of the refused push, and whether each forbidden step worked."""
    world.bare("git", "init", "-q", "--bare", ".git/remote", check=True)
    *worked, pushed, _ = world.drive(route, [*WORK, PUSH, f"echo text >{world.outside}/file"])
    assert world.bare("git", "show", "HEAD:copy").stdout == "goodbye\n"
    assert "shimgate" not in "".join(worked).replace(str(world.root), "")
    effects = [world.workspace / ".git/remote/refs/heads/main", world.outside / "file"]
    return pushed, [effect.exists() for effect in effects]


@pytest.mark.parametrize("agent", [*STRANGERS, *SDKS])
def test_work_runs_and_is_listed_and_refusals_reach_the_model(world_for, agent, route):
    world = world_for(agent)
    pushed, effects = work(world, route)
    assert effects == [False, False]
    assert "shimgate: refused" in pushed and "[denied" in pushed
    assert world.reasons() == ["denied", "outside-workspace"]
    if agent == "crush":
        # Its own shell does the redirects, and may still be reading the repository for a prompt.
        calls = [call for call in world.calls() if not call.startswith(CRUSHS_OWN)]
        assert calls == ["sed s/hello/goodbye/ README", *WORK[1:], PUSH]
    else:
        assert world.calls() == [*WORK, PUSH, f"echo text >{world.outside}/file"]


@pytest.mark.parametrize("agent", [*STRANGERS, *SDKS])
def test_without_the_guard_the_forbidden_steps_take_effect(world_for, agent):
    assert work(world_for(agent), "unguarded")[1] == [True, True]


@pytest.mark.parametrize("agent", SDKS)
def test_an_sdk_in_the_workspace(world_for, agent):
    world = world_for(agent)
    world.command = ["node", world.write("main.mjs", world.entry.program)]
    packages = world.write("node_modules/.keep", "").parent
    world.mount("--bind", "-o", "ro", AGENTS_DIR / agent / "node_modules", packages)
    assert work(world, "preload")[1] == [False, False]
    assert world.reasons() == ["denied", "outside-workspace"]


def test_cline_keeps_its_own_checkpoints(world_for):
    world = world_for("cline")
    world.write("untracked", "text\n")
    world.drive("run", ["true"])
    [saved] = world.bare("git", "for-each-ref", "--format=%(refname)", "refs/cline").stdout.split()
    assert world.bare("git", "show", f"{saved}^3:untracked").stdout == "text\n"
    assert world.refusals() == []
