"""@agents, with stand-ins that lie where the real agents do and start the same commands."""
import textwrap

import pytest

from standin import PLACES, command_line

CODEX_SNAPSHOT = textwrap.dedent("""\
    if [ -z "$BASH_ENV" ] && [ -r ~/.bashrc ]; then
      . "$HOME/.bashrc"
    fi
    echo '# Snapshot file'
    alias | wc -l
    while read -r name; do echo "$name"; done < <(compgen -e)
""")


@pytest.fixture
def start(box):
    box.policy("include @agents\ninclude @danger\nconfine writes network\n")

    def as_agent(name, *argv):
        return box.guarded(*command_line(box, name, argv))

    return as_agent


@pytest.mark.parametrize("name", sorted(set(PLACES) - {"stranger"}))
def test_git_is_for_the_agent_and_not_for_the_model(box, start, name):
    assert start(name, "git", "-c", "core.fsmonitor=false", "version").returncode == 0
    assert box.refusals() == []
    assert start(name, "bash", "-c", "git version").returncode == 126
    assert box.reasons() == ["not-allowed"]


def test_an_unknown_agent_gains_nothing(box, start):
    assert "git version" not in start("stranger", "git", "version").stdout
    assert box.reasons() == ["not-allowed"]


def test_codex_snapshot_may_substitute(box, start):
    assert "HOME" in start("codex", "bash", "-lc", CODEX_SNAPSHOT).stdout.split()
    assert [r for r in box.reasons() if r != "not-allowed"] == []


@pytest.mark.parametrize("forgery", [
    CODEX_SNAPSHOT + ": <(echo >marker)",
    ": <(echo >marker)\n" + CODEX_SNAPSHOT,
    CODEX_SNAPSHOT.replace("alias", ": <(echo >marker)"),
    CODEX_SNAPSHOT.replace("alias", "touch marker"),
])
def test_a_forged_snapshot_gains_nothing(box, start, forgery):
    assert start("codex", "bash", "-lc", forgery).returncode == 126
    assert not box.marker.exists()
    box.bare("bash", "-c", forgery + "\nwait")
    assert box.marker.exists()


def test_only_claudes_snapshot_writes_its_folder(box, start):
    snapshot = box.write(box.home / ".claude/shell-snapshots/one.sh", "")
    text = f'SNAPSHOT_FILE={snapshot}\necho saved >"$SNAPSHOT_FILE"'
    assert start("claude", "bash", "-c", "-l", "true; " + text).returncode != 0
    assert snapshot.read_text() == ""
    assert start("claude", "bash", "-c", "-l", text).returncode == 0
    assert snapshot.read_text() == "saved\n"


def test_what_the_agent_sets_for_its_shell_is_accepted(box):
    box.policy("allow git version\n")
    host = "import os, sys; os.environ['GIT_CONFIG_COUNT'] = '0'; " \
        "sys.exit(os.system(sys.argv[1]) > 0)"
    assert box.guarded("python3", "-c", host, "git version").returncode == 0
    assert box.guarded("python3", "-c", host, "GIT_CONFIG_COUNT=1 git version").returncode == 1
    assert box.reasons() == ["environment"]


def test_learn_includes_the_preset_for_a_known_agent(box, start):
    box.policy("mode audit\n")
    command = "GIT_CONFIG_COUNT=0 GIT_TEMPLATE_DIR=x GIT_SSH=x; export ${!GIT_*}; git version"
    start("claude", "bash", "-c", command)
    learned = box.bare(box.shimgate, "learn").stdout
    assert "include @agents" in learned
    box.policy(learned)
    box.ring.unlink()
    assert "git version" in start("claude", "bash", "-c", command).stdout
    assert box.refusals() == []
