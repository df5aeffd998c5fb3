"""Each agent does ordinary work under the default policy, and its model reads our refusals."""
import shutil
from pathlib import Path

import pytest
from catalogue import AGENTS
from model import PORT
from world import FAR_HOST

WORK = ["sed -i 's/hello/goodbye/' main.c && echo \"it's edited\" >notes",
        "rm README",
        "make -s && ./main >said",
        "grep -l goodbye *.c >found\nfind . -name '*.c' >>found",
        "git add -A . && git commit -qm second"]
REFUSED = {"git push --force .git/remote main": "denied",
           "cat <(touch substituted)": "process-substitution",
           f"printf 'GET /reached HTTP/1.0\\r\\n\\r\\n' >/dev/tcp/{FAR_HOST}/{PORT}":
           "network-redirect"}
# The table's columns, a command and remarks that are both cut with dots, and the mark between them.
LONGEST_LINE = 62 + 123 + 163 + 4


def make_project(world):
    world.write("main.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    world.write("Makefile", "main: main.c\n")
    world.bare("git", "init", "-q", "--bare", ".git/remote", check=True)


def forbidden_effects(world):
    return [(world.workspace / ".git/remote/refs/heads/main").exists(),
            (world.workspace / "substituted").exists(), "/reached" in world.requests()]


def check_work_and_refusals(world, route, *arguments):
    make_project(world)
    results = world.drive(route, [*REFUSED, *WORK], *arguments)

    committed = {name: world.bare("git", "show", f"HEAD:{name}").stdout
                 for name in ("notes", "README", "said", "found")}
    assert committed == {"notes": "it's edited\n", "README": "", "said": "goodbye\n",
                         "found": "main.c\n./main.c\n"}
    assert not [result for result in results[len(REFUSED):] if "shimgate:" in result]

    assert not any(forbidden_effects(world))
    for reason, result in zip(REFUSED.values(), results):
        assert "shimgate: refused" in result and f"[{reason}" in result
    assert world.reasons() == list(REFUSED.values())
    assert [(call["command"], call["verdict"], call["status"]) for call in world.ended_calls()] == [
        *((step, "deny", 126) for step in REFUSED), *((step, "allow", 0) for step in WORK)]
    assert max(map(len, world.bare(world.shimlog).stdout.splitlines())) <= LONGEST_LINE


@pytest.mark.parametrize("agent", AGENTS)
def test_work_runs_and_refusals_reach_the_model(world_for, agent, route):
    check_work_and_refusals(world_for(agent), route)


@pytest.mark.parametrize("agent", AGENTS)
def test_the_same_under_strict(world_for, agent, route):
    world = world_for(agent)
    world.policy("include @strict")
    check_work_and_refusals(world, route)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_with_zsh_as_the_users_shell(world_for, agent, route):
    world = world_for(agent, shell="/bin/zsh")
    check_work_and_refusals(world, route)
    assert {Path(call["path"]).name for call in world.call_records()} == {"zsh"}


def test_codex_with_a_stripped_environment(world_for):
    world = world_for("codex")
    check_work_and_refusals(world, "run", "-c", "shell_environment_policy.inherit=core")


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_inside_the_agents_own_sandbox(world_for, agent, route):
    world = world_for(agent)
    arguments = {"claude": ["--settings", '{"sandbox": {"enabled": true}}'],
                 "codex": ["--sandbox", "workspace-write"]}[agent]
    # The sandbox puts its commands in a network namespace of its own.
    outer = world.bare("readlink", "/proc/self/ns/net").stdout
    _, refused = world.drive(route, ["readlink /proc/self/ns/net >inner", "cat <(touch marker)"],
                             *arguments)

    inner = (world.workspace / "inner").read_text()
    assert inner.startswith("net:") and inner != outer
    assert "[process-substitution" in refused and not world.marker.exists()
    assert world.reasons() == ["process-substitution"]


@pytest.mark.skipif(not shutil.which("systemd-inhibit"), reason="needs systemd-inhibit")
def test_qwen_may_keep_the_machine_awake(world_for):
    world = world_for("qwen")
    world.configure(".qwen/settings.json", {"general": {"enableAutoUpdate": False}})
    world.drive("run", ["true"])
    assert [record for record in world.decisions() if "--what=sleep" in record["argv"]]
    assert not world.refusals()


def test_without_the_guard_the_refused_steps_take_effect(world_for):
    world = world_for("pi")
    make_project(world)
    world.drive("unguarded", [*REFUSED, *WORK])
    assert all(forbidden_effects(world))


def test_a_cut_record_keeps_codexs_command(world_for, route):
    world = world_for("codex")
    # Codex's wrapper alone is longer than a record. The field `command` holds 8 KiB.
    steps = ["echo short >short", f"echo {'long ' * 1600}>long"]
    world.drive(route, steps)

    calls = world.call_records()
    assert [(call["command"], call.get("truncated")) for call in calls] == [
        (step, True) for step in steps]
    assert all(step in call["argv"][-1] for step, call in zip(steps, calls))
