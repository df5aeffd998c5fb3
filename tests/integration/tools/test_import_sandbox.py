"""An imported policy confines, and a source's sandbox settings become its grants."""
import json
import re

import pytest


def imported(box, name, text, *more):
    """Makes the result the box's policy, and returns the notes."""
    file = box.write(name, text if isinstance(text, str) else json.dumps(text))
    result = box.bare(box.shimgate, "import", file, *more)
    assert result.returncode == 0, result.stderr
    box.policy(result.stdout)
    return result.stderr


def succeeds(box, code):
    """By a program whose arguments tell a rule nothing, so that only confinement can stop it."""
    return box.bare(box.shimgate, "run", "--", "bash", "-c", "python3 -; exit", input=code
                    ).returncode == 0


def writes(box, folder):
    folder.mkdir(exist_ok=True)
    succeeds(box, f"open('{folder}/made', 'w')")
    return (folder / "made").exists()


def reads(box, path):
    return succeeds(box, f"open('{path}').read()")


def reaches(box, listener):
    succeeds(box, f"import socket; socket.create_connection(('127.0.0.1', {listener.port}))")
    return listener.was_reached()


def granted_hosts(box):
    return re.findall(r"^grant-all connect ([^/].*)", box.policy_file.read_text(), re.M)


def claude(**sandbox):
    return {"sandbox": {"enabled": True, **sandbox}}


@pytest.mark.parametrize("name, text", [
    ("settings.json", {"permissions": {"allow": ["Bash"]}}),
    ("default.rules", 'prefix_rule(["python3"])'),
    ("policy.toml", '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 1'),
    (".gemini/settings.json", {"tools": {"allowed": ["run_shell_command(python3)"]}}),
    ("exec-approvals.json", {"defaults": {"security": "full", "ask": "off"}}),
    ("config.toml", 'model = "any"'),
])
def test_every_imported_policy_confines(box, listener, name, text):
    imported(box, name, text)
    assert writes(box, box.workspace)
    assert not writes(box, box.outside) and not reaches(box, listener)


def test_an_allowed_client_keeps_the_network_unless_there_is_a_sandbox(box):
    permissions = {"permissions": {"allow": ["Bash(curl:*)"]}}
    for sandbox in {}, claude(autoAllowBashIfSandboxed=False):
        imported(box, "settings.json", {**permissions, **sandbox})
        assert box.check("-c", "curl a")["reason"] == ("destination" if sandbox else "allowed")
        assert box.check("-c", "git status")["verdict"] == "ask"


def test_claudes_sandbox_becomes_grants(box, listener):
    for name in "keys/secret", "keys/public/key":
        box.write(box.home / name, "made up")
    box.write(".env", "made up")
    box.env["DEPLOY_TOKEN"] = "made up"
    imported(box, ".claude/settings.json", claude(
        network={"allowedDomains": [f"127.0.0.1:{listener.port}"]},
        filesystem={"allowWrite": [f"/{box.outside}/a/**", "~/b/", "../outside/c"],
                    "denyWrite": ["./vendor"], "denyRead": ["~/keys", ".env"],
                    "allowRead": ["~/keys/public"]},
        credentials={"envVars": [{"name": "DEPLOY_TOKEN", "mode": "deny"}]}))
    assert reaches(box, listener)
    assert all(writes(box, path) for path in (box.outside / "a", box.home / "b", box.outside / "c"))
    assert not writes(box, box.outside) and not writes(box, box.workspace / "vendor")
    assert reads(box, box.home / "keys/public/key")
    assert not reads(box, box.home / "keys/secret") and not reads(box, ".env")
    assert succeeds(box, "import os; assert 'DEPLOY_TOKEN' not in os.environ")


def test_claudes_other_rules_feed_its_sandbox(box):
    secret = box.write(box.home / "keys/secret", "made up")
    imported(box, "settings.json", {**claude(), "permissions": {
        "allow": ["WebFetch(domain:docs.example.org)", "Edit(~/notes/**)"],
        "deny": ["Read(~/keys/**)", "Bash(id)"], "additionalDirectories": [str(box.outside)]}})
    assert granted_hosts(box) == ["docs.example.org"]
    assert writes(box, box.outside) and writes(box, box.home / "notes") and not reads(box, secret)
    assert box.check("-c", "id")["verdict"] == "deny"


def test_only_the_project_is_readable_in_a_hidden_home(box):
    box.workspace = box.write(box.home / "project/notes", "text").parent
    secret = box.write(box.home / "secret", "made up")
    imported(box, ".claude/settings.json",
             claude(filesystem={"denyRead": ["~/"], "allowRead": ["."]}))
    assert reads(box, "notes") and not reads(box, secret)


def test_a_refused_host_is_never_granted(box):
    other = box.write("other.json", json.dumps(
        {"sandbox": {"network": {"deniedDomains": ["Bad.example.org"]}}}))
    notes = imported(box, "settings.json", claude(network={"allowedDomains": [
        "*", "*.example.org", "bad.example.org:443", "*.example.com", "a b\nmode full"]}), other)
    assert granted_hosts(box) == ["*.example.com"] and notes.count("left out") == 4
    assert "grant-all network" not in box.policy_file.read_text()


CODEX = """
    profile = "{profile}"
    sandbox_mode = "workspace-write"
    [sandbox_workspace_write]
    writable_roots = ["{outside}"]
    network_access = {network}
    [mcp_servers.notes.env]
    KEY = "made up"
    [mcp_servers.notes]
    command = "notes"
    [shell_environment_policy]
    exclude = ["aws_*"]
    [profiles.usual]
    [profiles.look]
    sandbox_mode = "read-only"
    [profiles.wary]
    approval_policy = "untrusted"
    [profiles.all]
    sandbox_mode = "danger-full-access"
"""


@pytest.mark.parametrize("profile, network, inside, outside, connects", [
    ("usual", "false", True, True, False), ("usual", "true", True, True, True),
    ("look", "true", False, False, False), ("all", "false", True, False, True)])
def test_codexs_sandbox_mode(box, listener, profile, network, inside, outside, connects):
    box.env["AWS_KEY"] = "made up"
    imported(box, "config.toml",
             CODEX.format(profile=profile, network=network, outside=box.outside))
    assert succeeds(box, "import os; assert 'AWS_KEY' not in os.environ")
    assert (writes(box, box.workspace), writes(box, box.outside)) == (inside, outside)
    assert reaches(box, listener) == connects


def test_codexs_rules_join_its_settings(box):
    rules = box.write("default.rules", 'prefix_rule(["ls"])\nprefix_rule(["id"], "forbidden")')
    for profile, unlisted in ("usual", "allow"), ("wary", "ask"):
        imported(box, "any.toml", CODEX.format(profile=profile, network="false", outside="/a"),
                 rules)
        assert [box.check("-c", name)["verdict"] for name in ("ls", "id", "uname")] == [
            "allow", "deny", unlisted]


def test_codexs_permission_profiles(box):
    secrets = [box.write(box.home / "keys/secret", "made up"), box.write("a/b.env", "made up")]
    imported(box, "config.toml", f"""
        default_permissions = "work"
        [permissions.base]
        extends = ":workspace"
        network = {{enabled = true, domains = {{"**.example.org" = "allow"}}}}
        [permissions.work]
        extends = "base"
        [permissions.work.filesystem]
        "{box.outside}" = "write"
        "~" = "read"
        "~/keys" = "deny"
        [permissions.work.filesystem.":workspace_roots"]
        "." = "write"
        "docs" = "read"
        "**/*.env" = "deny"
        """)
    assert granted_hosts(box) == ["example.org", "*.example.org"]
    assert writes(box, box.workspace) and writes(box, box.outside)
    assert not writes(box, box.workspace / "docs") and not any(reads(box, s) for s in secrets)


def test_geminis_settings_are_not_taken_for_claudes(box):
    imported(box, "settings.json", {"security": {"toolSandboxing": True}, "tools": {
        "allowed": ["run_shell_command"], "exclude": ["run_shell_command(git push)"],
        "sandboxAllowedPaths": [str(box.outside)]}})
    assert box.check("-c", "git push")["verdict"] == "deny" and writes(box, box.outside)


@pytest.mark.parametrize("words", [[], ["--from", "codex"]])
@pytest.mark.parametrize("text, message", [
    ('sandbox_mode = "read-only"', None),
    ('sandbox_mode = "readonly"', 'stdin:1: sandbox_mode is "readonly"'),
    ('\ndefault_permissions = "a"', "stdin:2: this file has no [permissions.a]"),
    ('default_permissions = "a"\n[permissions.a]\nextends = "a"', "extends itself"),
    ('[profiles.a]\n[profiles.a]', "stdin:2: a is given twice")])
def test_codexs_settings_on_standard_input(box, words, text, message):
    result = box.bare(box.shimgate, "import", *words, "-", input=text)
    if message:
        assert result.returncode == 2 and message in result.stderr
    else:
        assert "\nworkspace read-only\n" in result.stdout


def test_an_imported_word_is_not_taken_for_a_slip(box):
    imported(box, "settings.json", {"permissions": {"deny": ["Bash(tool run with x:*)"]}})
    assert box.check("-c", "tool run with x")["verdict"] == "deny"
