"""How both tools read their command lines."""
import json

import pytest


@pytest.fixture(autouse=True)
def tools_on_path(box):
    box.env["PATH"] += f":{box.shimgate.parent}"


@pytest.mark.parametrize("words, status, message", [
    ("shimgate check --jso true", 2, "--jso is not an option here; see shimgate check --help"),
    ("shimgate check --pol", 2, "--pol is not an option here"),
    ("shimgate check -x true", 2, "-x is not an option here"),
    ("shimgate check --json=1 true", 2, "--json takes no value"),
    ("shimgate check -c", 2, "-c needs a value"),
    ("shimgate run --policy", 125, "--policy needs a value"),
    ("shimgate run -host true", 125, "-host is not an option here"),
    ("shimlog --js", 2, "unknown option '--js'"),
    ("shimlog tree -n 1", 2, "unknown option '-n'; try 'shimlog tree --help'"),
    ("shimlog -fx", 2, "-f takes no value"),
    ("shimlog --log=", 2, "--log needs a value"),
    ("shimlog archive -", 2, "unexpected '-'"),
])
def test_a_mistake_is_named(box, words, status, message):
    result = box.bare(*words.split())
    assert (result.returncode, result.stdout) == (status, "") and message in result.stderr


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_flags_end_at_the_command(box, separator):
    words = ["--help", "--", "--policy", "-"]
    result = box.bare("shimgate", "run", *separator, "printf", "%s\n", *words)
    assert result.stdout.split() == words


def test_other_flags_may_follow_an_operand(box):
    box.env["POSIXLY_CORRECT"] = "1"
    (box.workspace / "--json").write_text("allow ls\n")
    (box.workspace / "p").write_text("allow ls\n")
    json.loads(box.bare("shimgate", "lint", "p", "--json").stdout)
    result = box.bare("shimgate", "lint", "--", "--json")
    assert result.returncode == 0 and not result.stdout.startswith(("[", "{"))


@pytest.mark.parametrize("last", ["-n1", "-n 1", "--last 1", "--last=1"])
def test_spellings_of_a_value(box, last):
    box.bare("shimgate", "run", "--", "sh", "-c", "ls; ls")
    assert len(box.bare("shimlog", "--json").stdout.splitlines()) > 1
    assert len(box.bare("shimlog", "--json", *last.split()).stdout.splitlines()) == 1
