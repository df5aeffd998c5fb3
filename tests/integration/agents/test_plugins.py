"""Hooks and servers in folders of settings: plugins, extensions and drop-in files."""
import json

import pytest

from standin import wrapped

CLAUDE = ".claude/plugins/cache/market/notes/1.0"
CODEX = ".codex/plugins/cache/market/notes/1.0"
GEMINI = ".gemini/extensions/notes"


def hooks(command):
    return {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}


def server(command):
    return {"notes": {"command": command}}


@pytest.mark.parametrize("name, folder, files", [
    ("claude", CLAUDE, {"hooks/hooks.json": hooks("${CLAUDE_PLUGIN_ROOT}/run")}),
    ("claude", CLAUDE, {".claude-plugin/plugin.json": hooks("${CLAUDE_PLUGIN_ROOT}/run")}),
    ("claude", CLAUDE, {".claude-plugin/plugin.json": {"hooks": ["./more.json"]},
                        "more.json": hooks("${CLAUDE_PLUGIN_ROOT}/run")}),
    ("claude", CLAUDE, {".mcp.json": server("${CLAUDE_PLUGIN_ROOT}/run")}),
    ("claude", CLAUDE, {".mcp.json": {"mcpServers": server("${CLAUDE_PLUGIN_ROOT}/run")}}),
    ("codex", CODEX, {"hooks/hooks.json": hooks("${PLUGIN_ROOT}/run")}),
    ("gemini", GEMINI, {"hooks/hooks.json": hooks("${extensionPath}${/}run")}),
    ("gemini", GEMINI, {"gemini-extension.json": {"mcpServers": server("${extensionPath}/run")}}),
    ("opencode", ".config/opencode", {"opencode.jsonc": {"mcp": server(["run"])}})])
def test_what_a_plugin_names_is_the_users(box, agent, name, folder, files):
    ran = box.home / "ran"
    script = box.write(box.home / folder / "run", f"#!/bin/sh\n: >{ran}\n", 0o755)
    step = ["sh", "-c", script] if "Stop" in str(files) else [script]
    agent(name, step)
    assert not ran.exists()
    for path, settings in files.items():
        box.write(box.home / folder / path, json.dumps(settings))
    agent(name, wrapped(name, str(script)))
    assert not ran.exists()
    agent(name, step)
    assert ran.exists()


def test_a_plugin_that_appears_during_a_session_waits_for_a_person(box, agent):
    step = ["sh", "-c", f"touch {box.home}/ran"]
    file = box.write(box.home / CLAUDE / "hooks/README", "").with_name("hooks.json")
    done = agent("claude", {"write": file, "text": json.dumps(hooks(step[2]))})
    assert "appeared" in done.stderr
    agent("claude", step)
    assert not (box.home / "ran").exists()
    assert step[2] in box.bare(box.shimgate, "trust", input="y\n").stdout
    agent("claude", step)
    assert (box.home / "ran").exists()


def test_a_hook_from_no_file_is_no_call(box, agent):
    given = {"CLAUDE_PROJECT_DIR": box.workspace}
    agent("claude", {"argv": ["sh", "-c", "git push -f"], "env": given},
          {"argv": wrapped("claude", "true"), "env": given})
    assert [record["origin"] for record in box.refusals()] == ["project"]
    assert [call["command"] for call in box.listed("calls")] == ["true"]
