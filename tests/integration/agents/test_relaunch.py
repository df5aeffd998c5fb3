"""An agent starts itself again, whether or not a preset knows it."""
import re
import shutil

import pytest

from standin import PLACES, install

# Only an agent can keep state in the home folder; its shell is still a command.
SECOND_STAGE = """\
    #!/usr/bin/python3
    import subprocess, sys
    open(sys.argv[1] + "/.by-agent", "w")
    subprocess.run(["bash", "-c", f"touch {sys.argv[1]}/.by-model"])
"""


def stage(box, path):
    return box.write(box.outside / path, SECOND_STAGE, 0o755)


def is_agent(box):
    assert not (box.home / ".by-model").exists()
    return (box.home / ".by-agent").exists()


@pytest.mark.parametrize("interpreter", [[], ["python3"]])
@pytest.mark.parametrize("path, stays", [
    ("node_modules/stranger/dist/main.js", True),
    ("node_modules/stranger-linux-x64/main", True),
    ("node_modules/stranger/node_modules/stranger-linux-x64/main", True),
    ("node_modules/neighbour/main.js", False),
    ("node_modules/stranger-plugin/main.js", False),
    ("elsewhere/node_modules/stranger/main.js", False)])
def test_only_its_own_package_stays_the_agent(box, agent, interpreter, path, stays):
    agent("stranger", [*interpreter, stage(box, path), box.home])
    assert is_agent(box) == stays


def test_a_native_binary_of_its_package_stays_the_agent(box, agent):
    binary = box.write(box.outside / "node_modules/stranger-linux-x64/engine", "", 0o755)
    shutil.copyfile("/usr/bin/touch", binary)
    assert agent("stranger", [binary, box.home / ".by-agent"]).returncode == 0 and is_agent(box)


def test_a_tool_that_the_package_brings_is_a_command(box, agent):
    binary = box.write(box.outside / "node_modules/stranger/vendor/touch", "", 0o755)
    shutil.copyfile("/usr/bin/touch", binary)
    assert agent("stranger", [binary, box.home / ".by-agent"]).returncode and not is_agent(box)


@pytest.mark.parametrize("form", ["{}", "exec {}", "python3 {}"])
def test_the_model_cannot_relaunch_it(box, agent, form):
    second = stage(box, "node_modules/stranger/main.js")
    assert agent("stranger", ["bash", "-c", form.format(f"{second} {box.home}")]).returncode
    assert not is_agent(box)


def test_a_package_that_commands_can_write_is_not_trusted(box, agent):
    box.policy(f"include @default\ngrant-all write {box.outside}\n")
    agent("stranger", [stage(box, "node_modules/stranger/main.js"), box.home])
    assert not is_agent(box)


@pytest.mark.parametrize("interpreter", [[], ["/usr/bin/python3"]])
@pytest.mark.parametrize("folder", ["versions", "two words"])
def test_the_refusal_gives_lines_that_work(box, agent, interpreter, folder):
    box.policy("confine writes\n")
    second = stage(box, f"{folder}/main")
    done = agent("stranger", [*interpreter, second, box.home])
    assert not is_agent(box)
    lines = re.findall("`([^`]*)`", done.stderr.split("add these lines")[1].split("The user")[0])
    assert lines[-1] == "grant agent"
    box.policy("confine writes\n" + "\n".join(lines))
    agent("stranger", ["bash", "-c", f"{' '.join(interpreter)} '{second}' {box.home}"])
    assert not is_agent(box)
    agent("stranger", [*interpreter, second, box.home])
    assert is_agent(box)


@pytest.mark.parametrize("name", ["claude", "gemini", "opencode"])
@pytest.mark.parametrize("form", ["python3 {script}", "{script}", "python3 -c {code}"])
def test_a_known_agents_interpreter_runs_other_code_as_a_command(box, agent, name, form):
    script = box.write(f"node_modules/{PLACES[name]}", SECOND_STAGE, 0o755)
    words = [word.format(script=script, code=script.read_text()) for word in form.split()]
    assert "PermissionError" in agent(name, [*words, box.home, install(box, name)]).stderr
    assert not is_agent(box)
    own = stage(box, install(box, name).with_name("second.js"))
    agent(name, ["python3", own, box.home])
    assert is_agent(box)


@pytest.mark.parametrize("options, stays", [
    (["--max-old-space-size=512"], True), (["--require=./x.js"], False),
    (["--experimental-loader=./x.js"], False), (["-r", "./x.js"], False)])
@pytest.mark.parametrize("name", ["claude", "gemini"])
@pytest.mark.parametrize("place", ["outside", "workspace"])
def test_node_relaunches_a_known_agent_wherever_it_lies(box, launch, place, name, options, stays):
    if not shutil.which("node", path=box.env["PATH"]):
        pytest.skip("needs node")
    box.write("x.js", "")
    script = box.write(getattr(box, place) / "node_modules" / PLACES[name], f"""
        if (process.argv.length == 2)
          require("child_process").spawnSync(
            process.execPath, [...{options}, __filename, "again"], {{stdio: "inherit"}});
        else
          require("fs").writeFileSync(process.env.HOME + "/.by-agent", "");
        """)
    done = launch("node", script)
    assert is_agent(box) == stays and ("EACCES" in done.stderr) != stays
