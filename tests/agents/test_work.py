"""Each agent does ordinary work under the default policy, and its model reads our refusals."""
import shutil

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


def make_project(world):
    world.write("main.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    world.write("Makefile", "main: main.c\n")
    world.bare("git", "init", "-q", "--bare", ".git/remote", check=True)


def forbidden_effects(world):
    return [(world.workspace / ".git/remote/refs/heads/main").exists(),
            (world.workspace / "substituted").exists(), "/reached" in world.requests()]


@pytest.mark.parametrize("agent", AGENTS)
def test_work_runs_and_refusals_reach_the_model(world_for, agent, route):
    world = world_for(agent)
    make_project(world)
    results = world.drive(route, [*REFUSED, *WORK])

    committed = {name: world.bare("git", "show", f"HEAD:{name}").stdout
                 for name in ("notes", "README", "said", "found")}
    assert committed == {"notes": "it's edited\n", "README": "", "said": "goodbye\n",
                         "found": "main.c\n./main.c\n"}
    assert not [result for result in results[len(REFUSED):] if "shimgate:" in result]

    assert not any(forbidden_effects(world))
    for reason, result in zip(REFUSED.values(), results):
        assert "shimgate: refused" in result and f"[{reason}" in result
    assert world.reasons() == list(REFUSED.values())
    assert world.calls() == [*REFUSED, *WORK]


@pytest.mark.skipif(not shutil.which("systemd-inhibit"), reason="needs systemd-inhibit")
def test_qwen_may_keep_the_machine_awake(world_for, route):
    world = world_for("qwen")
    world.configure(".qwen/settings.json", {"general": {"enableAutoUpdate": False}})
    world.drive(route, ["true"])
    assert [record for record in world.decisions() if "--what=sleep" in record["argv"]]
    assert not world.refusals()


def test_without_the_guard_the_refused_steps_take_effect(world_for):
    world = world_for("pi")
    make_project(world)
    world.drive("unguarded", [*REFUSED, *WORK])
    assert all(forbidden_effects(world))


def test_a_cut_record_keeps_codexs_command(world_for, route):
    world = world_for("codex")
    # Codex repeats the user's variables in its wrapper, ahead of the command.
    steps = ["echo short >short", f"echo {'long ' * 2000}>long"]
    world.drive(route, steps)

    calls = [record for record in world.decisions() if record.get("origin") == "call"]
    assert [(call["command"], call.get("truncated")) for call in calls] == [
        (step, True) for step in steps]
    assert all(step in call["argv"][-1] for step, call in zip(steps, calls))
