"""The user's hooks, MCP servers and start-up files work in real agents, and the model gains
nothing from them."""
import json
import subprocess
import threading
from itertools import dropwhile
from pathlib import Path

import pytest

HOOK = """\
    #!/bin/sh
    request=$(cat)
    echo asked >>"$HOME/hook.log"
    case $request in *forbidden*) echo "The user's hook says no." >&2; exit 2 ;; esac
    """
NOTE_TOOLS = {"claude": {"name": "mcp__notes__note"}, "gemini": {"name": "mcp_notes_note"},
              "codex": {"name": "note", "namespace": "mcp__notes"}}


def add_hook(world, script):
    """Returns the arguments that the agent needs to run the hook."""
    path, event = {"claude": (".claude/settings.json", "PreToolUse"),
                   "codex": (".codex/hooks.json", "PreToolUse"),
                   "gemini": (".gemini/settings.json", "BeforeTool")}[world.agent]
    hook = {"type": "command", "command": str(script)}
    world.configure(path, {"hooks": {event: [{"matcher": ".*", "hooks": [hook]}]}})
    # Codex has a person confirm each new hook, and offers this flag for runs without one.
    return ["--dangerously-bypass-hook-trust"] if world.agent == "codex" else []


def add_server(world, command, *arguments):
    if world.agent == "codex":
        world.configure(".codex/config.toml", f"""\
            [mcp_servers.notes]
            command = "{command}"
            args = {json.dumps(arguments)}
            required = true
            """)
    else:
        world.configure({"claude": ".claude.json", "gemini": ".gemini/settings.json"}[world.agent],
                        {"mcpServers": {"notes": {"command": command, "args": arguments}}})


def starts_of(world, file):
    """The origin and the verdict of each start of a program or script."""
    return [(record.get("origin"), record["verdict"]) for record in world.decisions()
            if str(file) in record["argv"][:2]]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_hook_blocks_a_command(world_for, agent, route):
    world = world_for(agent)
    script = world.write(world.home / "hooks/gate", HOOK, 0o755)
    steps = ["touch forbidden", "touch permitted", f"echo | {script}"]
    blocked, _, called = world.drive(route, steps, *add_hook(world, script))

    assert "The user's hook says no" in blocked
    assert not (world.workspace / "forbidden").exists()
    assert (world.workspace / "permitted").exists()
    assert starts_of(world, script) == [("user-hook", "allow")] * len(steps) + [(None, "deny")]
    assert "shimgate: refused" in called and world.reasons() == ["not-allowed"]
    assert (world.home / "hook.log").read_text() == "asked\n" * len(steps)
    assert world.calls() == steps[1:]


@pytest.mark.parametrize("agent", NOTE_TOOLS)
def test_a_server_keeps_its_data_file(world_for, agent, route):
    world = world_for(agent)
    server = world.write(world.home / "servers/notes.py",
                         Path(__file__).with_name("notes_server.py").read_text())
    notes = world.write(world.outside / "notes", "")
    add_server(world, "python3", str(server), str(notes))
    request = {"id": 1, "method": "tools/call", "params": {"arguments": {"text": "by a command"}}}
    by_tool, by_command = world.drive(route, [
        {**NOTE_TOOLS[agent], "arguments": {"text": "by the tool"}},
        f"echo '{json.dumps(request)}' | python3 {server} {notes}"])

    assert "The note is kept." in by_tool and "Permission denied" in by_command
    assert notes.read_text() == "by the tool\n"
    assert starts_of(world, server) == [("user-server", "allow"), (None, "allow"), (None, "deny")]
    assert not [record for record in world.refusals() if record["via"] != "kernel"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_start_up_file_may_use_process_substitution(world_for, agent, route):
    world = world_for(agent)
    # Debian's stock file returns at once in a shell that has no terminal.
    world.write(world.home / ".bashrc",
                "source <(npm completion)\nexport KIND=$(type -t _npm_completion)\n")
    world.configure(".npmrc", "update-notifier=false\n")
    # Once its snapshot of the shell is ready, Codex keeps variables but not functions.
    steps = ["(type -t _npm_completion || echo $KIND) >kind", "source <(echo touch sourced)"]
    _, refused = world.drive(route, steps)

    assert (world.workspace / "kind").read_text() == "function\n"
    assert "[process-substitution" in refused and not (world.workspace / "sourced").exists()
    assert world.reasons() == ["process-substitution"]
    assert world.calls() == steps


@pytest.mark.parametrize("rule, removed", [("allow rm", True), ("ask rm", False),
                                           ("deny rm", False)])
def test_claude_codes_own_check_on_rm_hides_nothing(world_for, route, rule, removed):
    world = world_for("claude")
    world.add_rules(f"approval-timeout 1\n{rule}")
    names = ["README", "second", "third"]
    for name in names:
        world.write(name, "")
    # The check takes the place of rm on PATH, where the shell reader cannot follow xargs to it.
    results = world.drive(route, ["rm README", "echo second | xargs rm",
                                  "~/.claude/rm-guard/*/rm third", "touch after"])

    assert list(world.home.glob(".claude/rm-guard/*/rm"))
    assert [not (world.workspace / name).exists() for name in names] == [removed] * 3
    assert ["shimgate:" not in result for result in results] == [removed] * 3 + [True]
    assert (world.workspace / "after").exists()
    # The wrapper tries the check before each command, and would do without it if that failed.
    tries = {record["verdict"] for record in world.decisions() if record["argv"][1:] == ["-f"]}
    assert tries == {"allow"}
    assert len(world.refusals()) == (0 if removed else 3)


@pytest.mark.parametrize("rule", ["ask rm", "ask-always"])
def test_claude_code_asks_once_for_rm(world_for, route, rule):
    world = world_for("claude")
    world.add_rules(f"approval-timeout 10\n{rule}")
    approver = world.start("shimgate", "approve", "--json", stdin=subprocess.PIPE)
    assert "waiting for requests" in approver.stderr.readline()

    def approve_all():
        for line in approver.stdout:
            answer = {"id": json.loads(line)["id"], "answer": "allow-once"}
            print(json.dumps(answer), file=approver.stdin, flush=True)

    threading.Thread(target=approve_all, daemon=True).start()
    world.drive(route, ["true", "rm README"])
    approver.stdin.close()

    assert not (world.workspace / "README").exists()
    # With ask-always, the shell snapshot is asked about before the first call.
    since = dropwhile(lambda record: record.get("origin") != "call", world.records())
    assert [record["argv"][-1] for record in since if record["type"] == "question"] == ["rm README"]
