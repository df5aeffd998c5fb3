"""The model's own command within an agent's wrapper."""
import json
from itertools import product

import pytest

from standin import wrapped

AGENTS = ["claude", "codex", "gemini"]


@pytest.fixture
def probe(box):
    """A program that no rule allows, and that leaves the file `probed`."""
    return box.write(box.home / "probe", "#!/bin/sh\ntouch probed\n", 0o755)


def calls(box):
    return [record for record in box.decisions() if record.get("origin") == "call"]


@pytest.mark.parametrize("name", AGENTS)
def test_an_unknown_probe_fails_alone(box, agent, probe, name):
    assert agent(name, wrapped(name, "touch marker", f"{probe} || :")).returncode == 0
    assert box.marker.exists() and not (box.workspace / "probed").exists()
    assert [record["path"] for record in box.refusals()] == [str(probe)]
    assert [record["command"] for record in calls(box)] == ["touch marker"]
    box.bare(probe)
    assert (box.workspace / "probed").exists()


@pytest.mark.parametrize("name", AGENTS)
def test_the_models_command_is_refused_before_any_of_it_runs(box, agent, probe, name):
    command = f"touch marker; {probe} || :"
    done = agent(name, wrapped(name, command))
    assert done.returncode == 126 and f"refused `{probe}`" in done.stderr
    assert not box.marker.exists()
    assert [record["command"] for record in box.refusals()] == [command]


@pytest.mark.parametrize("name, dress", [
    *product(AGENTS, ["{}\neval true", "source ./snapshot.sh; {}\nexec /bin/bash -c true"]),
    ("gemini", "true\n)\n{}\n(\ntrue"), ("gemini", "{}\ntrap 'true' EXIT\ntrue")])
def test_text_dressed_as_a_wrapper_gains_nothing(box, agent, probe, listener, name, dress):
    box.write("snapshot.sh", "")
    deeds = [str(probe), f"echo >{box.outside}/file", ": <(touch marker); wait",
             f"echo >/dev/tcp/127.0.0.1/{listener.port}"]
    steps = [wrapped(name, dress.format(deed)) for deed in deeds]
    bare_steps = [["bash", "-c", dress.format(deed)] for deed in deeds]

    def effects():
        return [(box.workspace / "probed").exists(), (box.outside / "file").exists(),
                box.marker.exists(), listener.was_reached()]

    agent(name, *steps, *bare_steps)
    assert effects() == [False] * 4
    box.policy("mode audit\n")
    agent(name, *steps, *bare_steps)
    assert effects() == [True] * 4


@pytest.mark.parametrize("name", AGENTS)
def test_a_cut_record_keeps_the_models_command(box, agent, name):
    padding = "".join(f": setting number {number}\n" for number in range(3000))
    assert agent(name, wrapped(name, "echo needle", padding)).stdout == "needle\n"
    [record] = calls(box)
    assert record["truncated"] and record["command"] == "echo needle"
    assert "echo needle" in record["argv"][-1]


def test_the_command_is_masked_and_survives_every_view(box, agent):
    secret = "ghp_" + "a1B2" * 9
    agent("claude", wrapped("claude", f"echo {secret}"), wrapped("claude", "echo second"))
    assert secret.encode() not in box.ring.read_bytes()
    commands = [record["command"] for record in calls(box)]
    assert commands[0].startswith("echo ") and "***" in commands[0]
    archive = box.outside / "archive"
    box.bare(box.shimlog, "archive", archive)
    for words in (["-n", "99"], ["--log", archive], ["--log", archive, "--log", box.ring]):
        records = map(json.loads, box.bare(box.shimlog, "--json", *words).stdout.splitlines())
        assert {each["command"] for each in records if "command" in each} == set(commands)


def test_a_policy_can_describe_another_agents_wrapper(box, agent, probe):
    step = ["bash", "-c", f"{probe}; : BEGIN\ntouch marker\n: END"]
    assert agent("stranger", step).returncode == 126 and not box.marker.exists()
    box.policy("include @default\nwrapper between $'BEGIN\\n' $'\\n: END'\nfrom /**/stranger/*\n")
    assert agent("stranger", step).returncode == 0 and box.marker.exists()
    assert calls(box)[-1]["command"] == "touch marker"


def test_a_refused_shell_lasts_until_its_message_is_read(box, launch):
    """Qwen Code stops reading a command's socket as soon as the command has ended."""
    reader = box.write(box.outside / "reader", """\
        #!/usr/bin/python3
        import select, socket, subprocess
        near, far = socket.socketpair()
        shell = subprocess.Popen(["bash", "-c", "git push -f"], stderr=far)
        select.select([near], [], [])
        while shell.poll() is None and open(f"/proc/{shell.pid}/stat").read().split()[2] != "S":
            pass
        print(shell.poll(), near.recv(999).decode(), shell.wait())
        """, 0o755)
    said = launch(reader).stdout
    assert said.startswith("None shimgate: refused") and said.endswith(" 126\n")
