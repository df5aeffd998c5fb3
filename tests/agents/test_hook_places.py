"""Hooks run wherever an agent's manual says that they may lie, and a refused one is reported."""
import json

import pytest
from terminal import Conversation
from test_setup import HOOK


def hooks(event, command):
    return {"hooks": {event: [{"matcher": ".*",
                               "hooks": [{"type": "command", "command": str(command)}]}]}}


def managed(world):
    script = world.write(world.outside / "gate", HOOK, 0o755)
    world.write(world.outside / "etc/claude-code/managed-settings.d/10-gate.json",
                json.dumps(hooks("PreToolUse", script)))
    world.add_to_etc(world.outside / "etc")
    return script


def plugin(world):
    market = world.outside / "market"
    world.write(market / ".claude-plugin/marketplace.json", json.dumps({
        "name": "ours", "owner": {"name": "us"},
        "plugins": [{"name": "gate", "source": "./gate"}]}))
    world.write(market / "gate/.claude-plugin/plugin.json", json.dumps(
        {"name": "gate", "version": "1.0.0", "hooks": "./config/gate.json"}))
    world.write(market / "gate/config/gate.json",
                json.dumps(hooks("PreToolUse", '"${CLAUDE_PLUGIN_ROOT}/gate"')))
    world.write(market / "gate/gate", HOOK, 0o755)
    world.bare("claude", "plugin", "marketplace", "add", market, check=True)
    world.bare("claude", "plugin", "install", "gate@ours", check=True)
    return market / "gate/gate"


def extension(world):
    folder = world.home / f".{world.agent}/extensions/gate"
    event = {"gemini": "BeforeTool", "qwen": "PreToolUse"}[world.agent]
    root = {"gemini": "${extensionPath}${/}", "qwen": "${CLAUDE_PLUGIN_ROOT}/"}[world.agent]
    world.write(folder / f"{world.agent}-extension.json", '{"name": "gate", "version": "1.0.0"}')
    world.write(folder / "hooks/hooks.json", json.dumps(hooks(event, root + "gate")))
    return world.write(folder / "gate", HOOK, 0o755)


def in_settings(world):
    script = world.write(world.outside / "gate", HOOK, 0o755)
    world.configure(".qwen/settings.json", hooks("PreToolUse", script))
    return script


def hook_file(world):
    script = world.write(world.outside / "gate", HOOK, 0o755)
    world.configure(".copilot/hooks/gate.json", {
        "version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": str(script)}]}})
    return script


@pytest.mark.parametrize("agent, place", [
    ("claude", managed), ("claude", plugin), ("gemini", extension), ("qwen", extension),
    ("qwen", in_settings), ("copilot", hook_file)])
def test_it_blocks_a_command_and_is_not_the_models_to_run(world_for, agent, place):
    world = world_for(agent)
    steps = ["touch forbidden", "touch permitted", str(place(world))]
    *_, called = world.drive("run", steps)
    assert not (world.workspace / "forbidden").exists()
    assert (world.workspace / "permitted").exists()
    assert "shimgate: refused" in called and world.reasons() == ["not-allowed"]
    assert (world.home / "hook.log").read_text() == "asked\n" * len(steps)


def test_the_person_hears_of_a_hook_that_is_refused(world_for):
    world = world_for("claude")
    script = world.write(world.outside / "gate", HOOK, 0o755)
    world.script(["true"])
    world.bare("sh", "-c", 'shimgate run -- claude "$@" 2>~/told', "sh", *world.entry.arguments,
               "--settings", json.dumps(hooks("PreToolUse", script)), check=True)
    assert "may not have done its job" in (world.home / "told").read_text()
    assert world.calls() == ["true"]


@pytest.mark.parametrize("command", ['echo export SHADE=blue >>"$CLAUDE_ENV_FILE"', "./set-up"])
def test_a_projects_hook_sets_variables_for_the_model(world_for, command):
    world = world_for("claude")
    world.write("set-up", '#!/bin/bash\necho export SHADE=blue | tee -a "$CLAUDE_ENV_FILE"\n',
                0o755)
    world.write(".claude/settings.json", json.dumps(hooks("SessionStart", command)))
    shade, _ = world.drive("run", ["echo $SHADE", "touch ~/.claude/session-env/planted"])
    assert shade == "blue" and not (world.home / ".claude/session-env/planted").exists()
    assert world.reasons() == ["outside-workspace"]


def test_nothing_is_refused_in_a_quiet_conversation(world_for):
    world = world_for("claude")
    conversation = Conversation(world, "run")
    conversation.ask_for("echo hi")
    conversation.quit()
    print(world.bare("shimlog", "--denied").stdout)
    assert world.refusals() == []
