"""What shimgate run tells the person at a terminal as it ends."""
import shlex

import pytest

from standin import command_line, on_terminal, wrapped


def call(command):
    return wrapped("claude", command)


def summary(box, *steps, flags=(), status=None):
    """The lines from the summary's first on, with standard error on a terminal."""
    done = on_terminal(box, box.shimgate, "run", *flags, "--", *command_line(box, "claude", *steps))
    assert status in (None, done.returncode)
    lines = done.stdout.splitlines()
    [first] = [number for number, line in enumerate(lines) if " ran, and " in line]
    return lines[first:]


@pytest.mark.parametrize("flags", [[], ["--no-supervisor"], ["--isolate"]])
def test_it_counts_calls_and_groups_refusals(box, flags):
    summary(box, call("git push -f another-session"), flags=flags)
    lines = summary(box, call("ls"), call("ls | wc"), call("git push -f"), call("git push -f"),
                    ["chsh", "--help"], call("exit 3"), flags=flags, status=3)
    assert lines[0] == "shimgate: 3 calls ran, and 3 commands were refused:"
    assert lines[1].startswith("    2x git push -f  [denied")
    assert lines[2].startswith("    1x chsh --help  [")
    assert len(lines) == 4


def test_its_last_line_shows_the_refusals(box):
    summary(box, call("git push -f another-session"))
    lines = summary(box, call("ls"), call("git push -f"), flags=["--log", box.outside / "a ring"])
    program, *words = shlex.split(lines[-1].removeprefix("To see more: "))
    assert program == "shimlog"
    [_, refusal] = box.bare(box.shimlog, *words).stdout.splitlines()
    assert "git push -f" in refusal


def test_a_quiet_session_and_a_pipe(box):
    lines = summary(box, call("true"))
    assert lines[0] == "shimgate: 1 call ran, and nothing was refused." and len(lines) == 2
    piped = box.bare(box.shimgate, "run", "--", *command_line(box, "claude", call("true")))
    assert piped.stderr == ""


def test_it_is_bounded_and_escaped_and_a_projects_hook_comes_first(box):
    box.write(".claude/settings.json", '{"hooks": {"Stop": [{"command": "git push -f"}]}}')
    steps = [call(f": '\033[2J{'é' * 99}'\necho >/etc/file{number}") for number in range(9)]
    lines = summary(box, *steps, ["sh", "-c", "git push -f"])
    assert "git push -f" in lines[1] and lines[1].endswith("in a hook or server")
    assert "\\x1b[2J" in lines[2] and "\033" not in "".join(lines)
    assert lines[6].strip() == "and 5 more" and len(lines) == 8
    assert max(map(len, lines[:-1])) < 160


def test_audit_mode_and_a_ring_that_went_round(box):
    box.policy("mode audit\nlog size 64K\ndeny ls\nallow seq\nallow /bin/true\n")
    assert summary(box, call("ls"))[0] == \
        "shimgate: 1 call ran, and 1 command would have been refused:"
    lines = summary(box, call("for i in $(seq 99); do /bin/true; done"), call("true"))
    assert lines[0].startswith("shimgate: in what the log still holds, 1 call ran")
