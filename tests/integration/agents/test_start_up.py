"""The user's start-up files never sink a call, and the model gains nothing from them."""
import pytest

from standin import wrapped

SUBSTITUTES = "source <(echo 'greet() { echo hello; }')\n"
# The file, and how an agent has a shell read it.
ROUTES = [(".bash_profile", ["bash", "-lc"], ""), (".bashrc", ["bash", "-ic"], ""),
          (".bashrc", ["bash", "-c"], "source ~/.bashrc; "), (".zshenv", ["zsh", "-c"], ""),
          (".zshrc", ["zsh", "-c"], "source ~/.zshrc; ")]
each_route = pytest.mark.parametrize("file, shell, first", ROUTES)


@each_route
def test_a_start_up_file_may_substitute(box, agent, file, shell, first):
    box.write(box.home / file, SUBSTITUTES)
    done = agent("codex", [*shell, first + "eval greet"])
    assert (done.returncode, done.stdout) == (0, "hello\n")
    assert "process-substitution" not in box.reasons()


@each_route
@pytest.mark.parametrize("line", [
    "~/unlisted", 'eval "$(~/unlisted)"', "source <(~/unlisted)", "echo >~/written",
    "source ./project.sh", "source <(echo ': <(true)')", "export PYTHONPATH=~/lib",
    'export NODE_OPTIONS="--max-old-space-size=4096"'])
def test_nothing_in_it_sinks_the_call(box, agent, file, shell, first, line):
    box.write(box.home / "unlisted", "#!/bin/sh\ntouch ~/written\n", 0o755)
    box.write("project.sh", ": <(touch marker)\n")
    box.write(box.home / file, line + "\n")
    done = agent("codex", [*shell, first + "python3 -c 'print(1)'"])
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
    assert not (box.home / "written").exists() and not box.marker.exists()


@each_route
def test_the_models_own_substitution_stays_blocked(box, agent, file, shell, first):
    box.write(box.home / file, SUBSTITUTES)
    deed = "cat <(touch marker)"
    texts = [first + deed, first + f"x='{deed}'; eval \"$x\"",
             f"x='{deed}'; trap \"$x\" DEBUG; source ~/{file}"]
    agent("codex", *([*shell, text] for text in texts))
    assert not box.marker.exists() and box.reasons().count("process-substitution") >= len(texts)
    box.bare(*shell, texts[1])
    assert box.marker.exists()


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_start_up_file_that_commands_can_write_is_not_the_users(box, agent, shell):
    (box.home / ".rc").symlink_to(box.write("rc", "cat <(touch marker)\n"))
    agent("codex", [shell, "-c", "source ~/.rc"])
    assert not box.marker.exists() and "process-substitution" in box.reasons()


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_projects_script_is_refused_with_its_line_and_the_grant(box, agent, shell):
    script = box.write("compare", f"#!/bin/{shell}\n\ncat <(touch marker)\n", 0o755)
    done = agent("claude", wrapped("claude", "./compare"))
    assert done.returncode == 126 and not box.marker.exists()
    assert "at ./compare:3" in done.stderr and "`grant process-substitution`" in done.stderr
    assert [(r["reason"], r["detail"]) for r in box.refusals()] == [
        ("process-substitution", "./compare:3")]
    box.policy(f"include @default\nallow {script}\ngrant process-substitution\n")
    assert agent("claude", wrapped("claude", "./compare")).returncode == 0 and box.marker.exists()


def test_mapfile_in_a_projects_script_ends_it_however_deep(box, agent):
    box.write("script", "#!/bin/bash\nsource ./outer.sh\ntouch marker\n", 0o755)
    box.write("outer.sh", "source ./inner.sh\n")
    box.write("inner.sh", "true\nmapfile -t files < <(git ls-files)\n")
    done = agent("claude", wrapped("claude", "./script"))
    assert done.returncode == 126 and not box.marker.exists()
    assert "at ./inner.sh:2" in done.stderr and "`grant process-substitution`" in done.stderr
    [record] = box.refusals()
    assert (record["reason"], record["detail"]) == ("process-substitution", "./inner.sh:2")
    box.bare("./script")
    assert box.marker.exists()


@pytest.mark.parametrize("change", ["unset BASH_SOURCE", "BASH_SOURCE=~/.bashrc",
                                    "local BASH_SOURCE=~/.bashrc", "declare +a BASH_SOURCE=x",
                                    "declare -gn BASH_SOURCE=HOME", "declare -gA BASH_SOURCE"])
def test_a_script_cannot_pass_for_a_start_up_file(box, agent, change):
    box.write(box.home / ".bashrc", SUBSTITUTES)
    box.write("inner.sh", "cat <(touch marker)\n")
    box.write("script", f"#!/bin/bash\nf() {{\n{change}\nsource ./inner.sh\n}}\nf\n", 0o755)
    done = agent("claude", wrapped("claude", "./script"))
    assert done.returncode in (1, 126) and not box.marker.exists()


def test_nor_can_text_by_an_inherited_variable(box, agent):
    box.write(box.home / ".bashrc", SUBSTITUTES)
    box.write("inner.sh", "cat <(touch marker)\n")
    for route in ["bash <inner.sh", "bash -c 'source ./inner.sh'", "bash inner.sh"]:
        done = agent("claude", wrapped("claude", f"env BASH_SOURCE=$HOME/.bashrc {route}"))
        assert done.returncode == 126 and not box.marker.exists()


def test_what_it_exports_is_the_users_until_the_policy_says_otherwise(box, agent):
    box.write(box.home / ".bash_profile", "export PERL5OPT=-w\nf() { :; }\nexport -f f\n")
    work = ["bash", "-lc", "perl -e1 && bash -c f"]
    box.policy("include @default\nallow perl\n")
    assert agent("codex", work).returncode == 0
    assert agent("codex", ["bash", "-lc", "PERL5OPT=-W perl -e1"]).returncode == 126
    box.policy("include @default\nallow perl\ndisable agents.start-up\n")
    assert agent("codex", work).returncode == 126


def test_an_exported_function_stops_only_bash(box, agent):
    define = "f() { touch marker; }; export -f f; "
    script = box.write("script", "#!/usr/bin/env bash\nf\n", 0o755)
    box.write("Makefile", "SHELL = /bin/bash\nall:\n\tf\n")
    (box.workspace / "other").symlink_to("/bin/bash")
    assert agent("claude", wrapped("claude", define + "ls script")).stdout == "script\n"
    assert box.refusals() == []
    routes = ["bash -c f", str(script), "make", "./other -c f"]
    agent("claude", *(wrapped("claude", define + route) for route in routes))
    assert box.reasons() == ["environment"] * len(routes) and not box.marker.exists()
    box.bare("bash", "-c", define + "make")
    assert box.marker.exists()
