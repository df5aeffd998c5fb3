"""The keeper opens no way out of an agent's own sandbox, whichever of the two is outside."""
import pytest
from model import PORT
from world import FAR_HOST, ROUTES

POLICY = f"include @default\ngrant-all connect {FAR_HOST} localhost\n"
FETCH = f"curl -sS -m 5 {FAR_HOST}:{PORT}/far; curl -sS -m 5 localhost:{PORT}/near"
WORK = "echo made >made; cat made"
SANDBOXES = pytest.mark.parametrize("agent, has_network",
                                    [("codex", True), ("codex", False), ("claude", False)])


def sandboxed(world, has_network):
    """Returns the arguments that go with the settings."""
    world.write(".policy", POLICY)
    world.env["SHIMGATE_POLICY"] = world.workspace / ".policy"
    if world.agent == "codex":
        return ["--sandbox", "workspace-write", "-c",
                f"sandbox_workspace_write.network_access={str(has_network).lower()}"]
    world.configure(".claude/settings.json", {"sandbox": {
        "enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False,
        "network": {"deniedDomains": [FAR_HOST]}}})
    return []


@SANDBOXES
def test_around_an_agent_that_sandboxes_its_commands(world_for, route, agent, has_network):
    world = world_for(agent)
    results = world.drive(route, [WORK, FETCH], *sandboxed(world, has_network))
    assert "made" in results[0] and "shimgate" not in results[0]
    assert [path in world.requests() for path in ("/far", "/near")] == [has_network] * 2
    # Codex's own filter refuses the socket first, and then the refusal is not ours to explain.
    assert agent == "codex" or "another sandbox" in results[1]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_strict_lets_it_build_its_sandbox_and_clear_it_away(world_for, agent):
    world = world_for(agent)
    arguments = sandboxed(world, False)
    world.env["SHIMGATE_POLICY"] = "@strict"
    world.drive("run", [WORK], *arguments)
    assert world.bare("git", "status", "-s", "--ignored").stdout == "?? .policy\n?? made\n"
    # Claude Code makes one placeholder itself, which is just like writing the file.
    assert {record["detail"] for record in world.refusals() if record["via"] == "agent"} <= {
        f"{world.workspace}/.git/config.worktree"}


@SANDBOXES
def test_started_inside_such_a_sandbox(world_for, route, agent, has_network):
    world = world_for(agent)
    world.write("inner", f"import os\nos.system({WORK!r})\nos.system({FETCH!r})")
    step = f"SHIMGATE_LOG=$PWD/ring {' '.join(ROUTES[route])} python3 inner"
    results = world.drive("unguarded", [step], *sandboxed(world, has_network))
    assert (world.workspace / "made").exists(), results
    assert [path in world.requests() for path in ("/far", "/near")] == [has_network] * 2
