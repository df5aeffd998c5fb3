"""Agents that start agents: a program that is built on an SDK, and a model's sub-agent."""
import json
import shlex

import pytest

from standin import AGENT, PLACES, command_line, install, wrapped

IN_SDK = "node_modules/@anthropic-ai/claude-agent-sdk-linux-x64"


def start(program, *steps):
    return [str(program), json.dumps(
        [step if isinstance(step, dict) else {"argv": step} for step in steps], default=str)]


def run_program(box, launch, *steps):
    return launch(*start(box.write("app.py", AGENT, 0o755), *steps))


@pytest.mark.parametrize("place", ["workspace", "outside"])
def test_an_sdks_agent_is_the_agent(box, launch, listener, place):
    claude = box.write(getattr(box, place) / IN_SDK / "claude", AGENT, 0o755)
    run_program(box, launch, start(claude, {"connect": listener.port},
                                   wrapped("claude", "touch marker"),
                                   wrapped("claude", f"touch {box.home}/file")))
    assert listener.was_reached() and box.marker.exists() and not (box.home / "file").exists()
    assert [call["command"] for call in box.listed("calls")][0] == "touch marker"


@pytest.mark.parametrize("change", [
    "echo >>claude", "touch beside.js", "cp claude new && mv new claude",
    "touch -r claude ../then; echo >>claude; touch -r ../then claude"])
def test_not_once_a_command_has_changed_its_files(box, launch, listener, change):
    claude = box.write(f"{IN_SDK}/claude", AGENT, 0o755)
    connects = start(claude, {"connect": listener.port})
    done = run_program(box, launch, ["bash", "-c", f"cd {IN_SDK}; {change}"], connects)
    assert not listener.was_reached() and "has changed in this session" in done.stderr
    run_program(box, launch, connects)
    assert listener.was_reached()


@pytest.mark.parametrize("way", ["model", "installed agent"])
def test_nobody_else_starts_the_workspaces_copy_as_an_agent(box, agent, launch, listener, way):
    connects = start(box.write(f"{IN_SDK}/claude", AGENT, 0o755), {"connect": listener.port})
    if way == "model":
        run_program(box, launch, ["bash", "-c", shlex.join(connects)])
    else:
        agent("stranger", connects)
    assert not listener.was_reached() and box.refusals()


@pytest.fixture
def sub_agent(box, agent):
    """sub_agent(STEP...) has Claude Code's model start Codex, which a rule lets it."""
    box.policy(f"include @default\nallow {install(box, 'codex')}\n    grant agent\n")

    def ask(*steps, form="{}"):
        command = shlex.join(map(str, command_line(box, "codex", *steps)))
        return agent("claude", wrapped("claude", form.format(command)))
    return ask


@pytest.mark.parametrize("folder", ["outside", "workspace", "home/.nvm/versions/node/v22/lib"])
def test_one_allow_makes_a_sub_agent_work(box, agent, listener, folder):
    codex = box.write(box.root / folder / "node_modules" / PLACES["codex"], AGENT, 0o755)
    command = shlex.join(start(codex, {"connect": listener.port}, wrapped("codex", "touch marker")))
    assert "shimgate allow" in agent("claude", wrapped("claude", command)).stderr
    assert not listener.was_reached()
    offer = box.bare(box.shimgate, "allow", "--last", "--yes").stdout
    assert "grant agent" in offer and "whole network" in offer and "your login" in offer
    assert agent("claude", wrapped("claude", command)).returncode == 0
    assert listener.was_reached() and box.marker.exists()

    _, outer, inner = box.listed("calls")
    assert (outer["parent_call"], inner["parent_call"]) == (None, outer["call"])
    assert inner["command"] == "touch marker"
    assert f"(in {outer['call'][:8]}) touch marker" in box.bare(
        box.shimlog, "calls", "--call", outer["call"]).stdout


def test_its_commands_are_judged(box, sub_agent):
    sub_agent(wrapped("codex", f"touch {box.home}/file"), wrapped("codex", "git push -f"),
              wrapped("codex", "touch marker"))
    assert box.marker.exists() and not (box.home / "file").exists()
    assert box.reasons() == ["outside-workspace", "denied"]


def test_it_cannot_run_its_parents_hook_as_one(box, agent, sub_agent):
    hook = f"touch {box.home}/hooked"
    box.write(box.home / ".claude/settings.json", json.dumps({"hooks": {"Stop": [
        {"command": hook}]}}))
    sub_agent(["sh", "-c", hook])
    assert not (box.home / "hooked").exists()
    agent("claude", ["sh", "-c", hook])
    assert (box.home / "hooked").exists()


@pytest.mark.parametrize("form", [
    "CODEX_HOME=$HOME {}", "PYTHONPATH=. {}", "LD_LIBRARY_PATH=. {}", "BUN_OPTIONS=-r./x {}",
    "python3 -c 'import subprocess, sys; subprocess.run(sys.argv[1:])' {}"])
def test_the_model_chooses_neither_its_code_nor_its_folders(box, sub_agent, listener, form):
    assert "shimgate: refused" in sub_agent({"connect": listener.port}, form=form).stderr
    assert not listener.was_reached()
    sub_agent({"connect": listener.port}, form="timeout 60 {}")
    assert listener.was_reached()


def test_grant_agent_on_another_program_is_not_for_the_model(box, agent, listener):
    box.policy(f"include @default\nallow {install(box, 'stranger')}\n    grant agent\n")
    words = command_line(box, "stranger", {"connect": listener.port})
    agent("claude", wrapped("claude", shlex.join(map(str, words))))
    assert not listener.was_reached()
    agent("claude", words)
    assert listener.was_reached()
