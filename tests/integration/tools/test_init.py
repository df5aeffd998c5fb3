"""What shimgate init does to the sessions that follow it."""
import pytest


@pytest.fixture
def starter(box):
    box.write("package.json", "{}")
    return box.home / ".config/shimgate/workspace.policy"


def start(box):
    result = box.bare(box.shimgate, "run", "--", "bash", "-c", "ls")
    return result.returncode, "warning" in result.stderr


def test_it_adds_what_it_says_until_it_is_deleted(box, starter):
    before = box.check("-c", "git push")
    assert "refuses to publish" in box.bare(box.shimgate, "init").stdout
    assert box.check("-c", "git push") == before and start(box) == (0, False)
    assert box.bare(box.shimgate, "lint").returncode == 0
    for _ in range(2):
        assert starter.name in box.check("-c", "npm publish")["rule"]
        starter.unlink()
        assert start(box) == (0, False)
        assert box.bare(box.shimgate, "init").returncode == 0


def test_strict_is_whole_once_it_is_switched_on(box, starter):
    box.bare(box.shimgate, "init")
    starter.write_text(starter.read_text().replace("#include @strict", "include @strict"))
    plans = [box.check(*more, "-c", "ls")["commands"][-1]["plan"]
             for more in ([], ["--policy", "@strict"])]
    assert plans[0] == plans[1] and box.bare(box.shimgate, "lint").returncode == 0


def test_it_does_not_widen_a_narrower_policy(box, starter):
    box.policy("include @readonly")
    box.bare(box.shimgate, "init")
    assert starter.exists() and box.check("-c", "touch a")["verdict"] == "deny"


def test_any_other_missing_include_still_stops_an_agent(box, starter):
    box.bare(box.shimgate, "init")
    [rules] = (starter.parent / "workspaces").glob("*.policy")
    rules.write_text(rules.read_text() + "include ../team.policy\n")
    assert start(box)[0] == 125
