"""An agent that no preset describes, and the wrappers that such agents use."""
import shlex

import pytest

OOM = "echo 1000 >/proc/self/oom_score_adj 2>/dev/null"
# STATE is a file that commands cannot write. QUOTED is the model's command as one word.
WRAPPERS = {
    "folder": "cd WORKSPACE && COMMAND; pwd >STATE",
    "fallback": "cd WORKSPACE || exit 1\nCOMMAND\nrc=$?\nexport -p >STATE\nexit $rc",
    "group": "{ COMMAND; }; __code=$?; pgrep -g 0 >STATE 2>&1; exit $__code;",
    "trap": "shopt -u extglob; (\ntrap 'jobs -p >STATE' EXIT\nCOMMAND\n)\n__code=$?; exit $__code",
    "markers": "echo __BEGIN__; COMMAND\necho \"__END__ $?\"",
    "opening": f"{OOM}; COMMAND",
    "eval": "if [ -r /etc/none ]; then . /etc/none; fi\nexport PAGER=cat\neval QUOTED",
    "eval and more": "builtin eval QUOTED </dev/null\nec=$?; pwd -P >STATE; exit $ec",
    "exec": "ulimit -c 0; exec bash -c QUOTED",
}


def by_bash(text):
    return lambda fill: ["bash", "-c", fill(text)]


STEPS = {
    **{name: by_bash(text) for name, text in WRAPPERS.items()},
    "parameter": lambda fill: ["bash", "-c", fill('eval "$1"; pwd >STATE'), "--", fill("COMMAND")],
    "variable": lambda fill: {"argv": ["bash", "-c", 'eval "$ASKED"'],
                              "env": {"ASKED": fill("COMMAND")}},
    "relay": lambda fill: ["sh", "-c", fill(f'{OOM}; pwd >STATE; exec "$0" "$@"'),
                           "bash", "-c", fill("COMMAND")],
    "setsid": lambda fill: ["setsid", "-w", "bash", "-c", fill("COMMAND")],
}


def step(box, name, command):
    def fill(text):
        text = text.replace("WORKSPACE", str(box.workspace))
        text = text.replace("STATE", str(box.outside / "state"))
        return text.replace("QUOTED", shlex.quote(command)).replace("COMMAND", command)
    return STEPS[name](fill)


def calls(box):
    return [record["command"] for record in box.decisions() if record.get("origin") == "call"]


@pytest.mark.parametrize("name", STEPS)
def test_the_models_command_is_found_and_the_wrapper_fails_alone(box, agent, name):
    commands = ["touch marker", "for n in 1 2; do echo \"it's $n\"; done | cat >said",
                "echo only builtins", "cd . && (echo a; echo b) >>said"]
    agent("stranger", *(step(box, name, command) for command in commands))
    assert calls(box) == commands
    assert box.marker.exists() and (box.workspace / "said").read_text() == "it's 1\nit's 2\na\nb\n"
    assert not (box.outside / "state").exists()
    assert {record["detail"] for record in box.refusals()} <= {str(box.outside / "state")}


@pytest.mark.parametrize("name", STEPS)
def test_none_of_a_refused_command_runs(box, agent, name):
    done = agent("stranger", step(box, name, f"touch marker; echo >{box.outside}/file"))
    assert "shimgate: refused" in done.stderr
    assert not box.marker.exists() and not (box.outside / "file").exists()


@pytest.mark.parametrize("command", [
    "cd /tmp && ls", "ls; echo \"status $?\"", "eval \"$(echo true)\"; ls", "ls; eval 'true'",
    "echo __init__.py; ls", "source /dev/null && ls", "ls; pwd >here",
    "touch marker; eval 'ls' </dev/null", "x=$(touch marker); exec bash -c ls",
    "echo text >marker; eval 'ls'; pwd >/tmp/folder"])
def test_what_a_model_writes_is_shown_whole(box, agent, command):
    agent("stranger", ["bash", "-c", command])
    assert calls(box) == [command]


def test_a_shell_that_reads_its_input_has_its_programs_listed(box, agent, listener):
    lines = "touch marker\necho __DONE__ $?\ngit status | cat\nchsh\n"
    agent("stranger", {"connect": listener.port}, {"argv": ["bash"], "input": lines})
    assert sorted(calls(box)) == ["cat", "chsh", "git status", "touch marker"]
    assert box.marker.exists() and box.reasons() == ["denied"]


def test_programs_are_calls_once_a_model_could_have_asked(box, agent, listener):
    script = box.write(box.temp / "tmp1234.sh", "ls -l\npwd >/tmp/folder\n")
    agent("stranger", ["ls", "early"], {"connect": listener.port}, ["git", "rev-parse"],
          ["touch", "a marker"], ["git", "commit"], ["bash", script])
    assert calls(box) == ["touch 'a marker'", "git commit", "ls -l"]


def test_a_known_agents_programs_are_no_calls(box, agent, listener):
    agent("claude", {"connect": listener.port}, ["ls"], ["git", "commit"])
    assert calls(box) == []


@pytest.mark.parametrize("text, name, is_kept", [
    ("touch marker && pwd >{}", "cwd", True), ("touch marker; echo $? >{}", "run-1.status", True),
    ("touch marker; pwd >{}", "settings.json", False), ("touch marker; pwd >{}", "config", False),
    ("echo text >{}; pwd >/dev/null", "cwd", False), ("touch marker; pwd >{}", "../cwd", False)])
def test_a_wrapper_leaves_its_notes_in_the_agents_folder(box, agent, text, name, is_kept):
    note = box.write(box.home / ".stranger/history", "").parent / name
    done = agent("stranger", ["bash", "-c", text.format(note)])
    assert (note.exists(), done.returncode == 0) == (is_kept, is_kept)
