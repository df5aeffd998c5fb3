"""The demo, the package installer, the man pages and the completions."""
import re
import subprocess

import pytest
from box import BUILD, ROOT

COMPLETIONS = ROOT / "packaging" / "completions"


def test_demo_shows_each_refusal_and_leaves_nothing(box):
    result = box.bare("/usr/bin/python3", "-B", ROOT / "examples/harness/demo.py", BUILD)
    assert (result.returncode, result.stderr) == (0, "")
    shown, log = result.stdout.split("== shimlog")
    reasons = ["not-allowed", "process-substitution", "network-redirect"]
    assert re.findall(r"\[exit (\d+)\]", shown) == ["0", "126", "126", "126"]
    assert re.findall(r"shimgate: refused.*\[(.*)\]", shown) == reasons
    assert re.findall(r" deny +(\S+)", log) == reasons
    for folder in box.home, box.temp, box.workspace, box.ring.parent:
        assert not list(folder.iterdir())


def test_plain_make_names_what_is_missing(box):
    result = box.bare("make", "-C", ROOT, f"BUILD={box.temp}", "CC=no-cc", "HOST_CC=no-cc")
    assert result.returncode != 0 and "not found" not in result.stderr
    assert "lacks: the C compiler no-cc" in result.stderr and "make dependencies" in result.stderr


@pytest.mark.parametrize("uid, missing, expected", [
    (0, "none", []),
    (0, "uthash-dev", ["apt-get update", "apt-get install uthash-dev"]),
    (1000, "gcc", ["sudo", "apt-get update", "sudo", "apt-get install gcc"]),
])
def test_installer_asks_only_for_what_is_missing(box, uid, missing, expected):
    mocks = {"id": f"echo {uid}",
             "dpkg-query": f'[ "$4" = {missing} ] || echo installed',
             "sudo": 'echo sudo >>calls; exec "$@"',
             "apt-get": 'echo apt-get $(printf "%s\\n" "$@" | grep -v -e ^- -e ::) >>calls'}
    for name, text in mocks.items():
        box.write(f"bin/{name}", f"#!/bin/sh\n{text}\n", 0o755)
    calls = box.write("calls", "")
    box.bare(ROOT / "scripts/install-packages", "build", check=True,
             env={"PATH": f"{box.workspace}/bin:{box.env['PATH']}"})
    assert calls.read_text().splitlines() == expected


def help_of(tool, *command):
    return subprocess.check_output([BUILD / tool, *command, "--help"], text=True)


def commands_of(tool):
    commands = re.findall(r"^  ([a-z]+)  ", help_of(tool), re.M)
    assert len(commands) > 5
    return commands


def options_of(tool, *command):
    text = re.sub(r"Examples?:.*?(\n\n|$)", "", help_of(tool, *command), flags=re.S)
    return set(re.findall(r"--[a-z][a-z-]*", text))


def page(name):
    return re.sub(r"\\f.|\\[&e]|\\", "", (BUILD / "man" / name).read_text())


@pytest.mark.parametrize("tool", ["shimgate", "shimlog"])
def test_help_and_man_page_cover_every_command(tool):
    assert re.fullmatch(rf"{tool} [\d.]+\n",
                        subprocess.check_output([BUILD / tool, "--version"], text=True))
    text = page(f"{tool}.1")
    for command in commands_of(tool):
        assert "Example" in help_of(tool, command), command
        assert f".SS {command}\n" in text
        assert not [option for option in options_of(tool, command) if option not in text]


def test_policy_man_page_has_all_the_code_of_the_manual():
    pages = [(ROOT / "docs" / name).read_text() for name in ("policy.md", "preset-authors.md")]
    manual = re.sub(r"```.*?```", "", "".join(pages), flags=re.S)
    text = page("shimgate-policy.5")
    spans = [span.replace("…", "...").replace("\\", "") for span in re.findall("`(.*?)`", manual)]
    assert spans and not [span for span in spans if span not in text]


def complete_in_bash(box, *words):
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _shimgate "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    return box.bare("bash", "-c", script, COMPLETIONS / "shimgate.bash", *words).stdout.split()


def complete_in_zsh(box, *words):
    """Types the words and a tab into a real zsh, and reads the list that it shows."""
    script = """zmodload zsh/zpty; zpty z zsh -f
        zpty -w z "PS1=; LISTMAX=999; fpath=(${(q)0} \\$fpath); autoload compinit; compinit -uD"
        zpty -w z 'show() { zle list-choices; zle -R; echo END$? }; zle -N show'
        zpty -w z 'bindkey "^I" show; stty rows 200 cols 200; echo START$?'
        zpty -r z line '*START0*'
        zpty -wn z "$*"$'\\t'
        zpty -r z line '*END[0-9]*'; print -r -- $line"""
    shown = box.bare("zsh", "-fc", script, COMPLETIONS, *words, env={"TERM": "vt100"}).stdout
    return re.findall(r"[\w-]+", re.sub(r"\x1b\[[\d;?]*\w", " ", shown))


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh])
def test_completions(box, complete):
    box.env["PATH"] += f":{box.shimgate.parent}"
    for tool, command in ("shimgate", "run"), ("shimlog", "archive"):
        assert set(complete(box, tool, "")) >= set(commands_of(tool))
        offered = set(complete(box, tool, command, "--"))
        assert offered >= options_of(tool, command) and "--denied" not in offered
    assert "danger" in complete(box, "shimgate", "preset", "")
    assert "mktemp" in complete(box, "shimgate", "run", "--", "mk")
    assert "mktemp" in complete(box, "shimgate", "doctor", "mk")
