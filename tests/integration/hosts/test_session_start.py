"""What is settled as the agent starts: the policy, the workspace, trust, and who the agent is."""
import os
import shutil

import pytest
from box import ORDINARY_UID
from hosting import (PADDING, PYTHON, assert_ran, assert_refused, in_private_mounts, messages,
                     python, refused_until_allowed, start)

MARKS = "#!/bin/sh\n: >marker\n"

# Lays the box's `etc` folder over /etc, for this namespace only.
WITH_ETC = 'mount -t overlay none -o lowerdir="$1":/etc /etc; shift; LD_PRELOAD=$LIBRARY exec "$@"'


def under_system_policy(box, text, *argv, **options):
    box.write(box.root / "etc/shimgate/policy", text)
    return in_private_mounts(box, WITH_ETC, box.root / "etc", *argv, **options)


def test_look_up_order(box):
    def reason(**env):
        return under_system_policy(box, 'deny true\n because "system"\n', "env", "true",
                                   env=env).stderr

    def saying(path, word):
        return box.write(path, f'deny true\n because "{word}"\n')

    for name in ("policy", "shimgate/policy", ".shimgate/policy", ".config/shimgate/policy"):
        saying(name, "cloned")
    assert start(box, "true", env={"XDG_CONFIG_HOME": "."}).returncode == 0
    assert box.decisions()[0]["rule"].startswith("@")
    assert "system" in reason()
    saying(box.home / ".config/shimgate/policy", "at-home")
    assert "at-home" in reason()
    saying(box.outside / "shimgate/policy", "configured")
    assert "configured" in reason(XDG_CONFIG_HOME=box.outside)
    assert "named" in reason(XDG_CONFIG_HOME=box.outside, SHIMGATE_POLICY=saying("own", "named"))


@pytest.mark.parametrize("text, cause", [
    (None, "no such file"), ("allow touch\nalow ls\n", "policy:2"),
    ("include absent\n", "policy:1"), ("allow touch\n example ls\n", "policy:2"),
])
def test_a_bad_policy_starts_nothing(box, text, cause):
    box.policy(text or "")
    if text is None:
        box.policy_file.unlink()
    result = box.guarded("touch", "marker")
    assert result.returncode == 126 and cause in result.stderr
    assert_refused(box, result, "policy")


def test_a_user_policy_that_is_a_dangling_link_starts_nothing(box):
    link = box.write(box.home / ".config/shimgate/policy", "")
    assert_ran(box, box.guarded("touch", "marker"))
    link.unlink()
    link.symlink_to("absent")
    assert_refused(box, box.guarded("touch", "marker"), "policy")


def test_a_user_policy_that_cannot_be_reached_starts_nothing(each_user):
    box = each_user
    if os.geteuid() == 0 and not box.uid:
        pytest.skip("root reaches everything")
    box.write(box.home / ".config/shimgate/policy", "mode deny").parent.chmod(0)
    assert_refused(box, box.guarded("touch", "marker"), "policy")


@pytest.mark.parametrize("mode, rule, verdict, runs", [
    ("deny", "allow touch", "deny", False),
    ("allowlist", "allow touch", "allow", True), ("allowlist", "", "deny", False),
    ("allowlist", "ask touch", "deny", False), ("allowlist", "on-miss ask", "deny", False),
    ("full", "", "allow", True), ("full", "deny touch", "deny", False),
    ("audit", "", "deny", True), ("audit", "deny touch", "deny", True),
])
def test_modes(box, mode, rule, verdict, runs):
    box.policy(f"mode {mode}\n{rule}")
    result = start(box, "touch", "marker")
    assert (box.marker.exists(), len(messages(result))) == (runs, not runs)
    assert [(record["verdict"], record["enforced"]) for record in box.decisions()] == [
        (verdict, mode != "audit")]


@pytest.mark.parametrize("folder, mode, entry, trusted", [
    ("outside", 0o755, "{}", True), ("outside", 0o777, "{}", False),
    ("outside", 0o755, "../outside", False), ("workspace/bin", 0o755, "{}", False),
])
def test_trusted_directories(box, folder, mode, entry, trusted):
    folder = box.write(box.root / folder / "tool", MARKS, 0o755).parent
    folder.chmod(mode)
    box.env["PATH"] += ":" + entry.format(folder)
    if trusted:
        refused_until_allowed(box, lambda: start(box, "tool"), rule="allow tool")
    else:
        refused_until_allowed(box, lambda: start(box, "tool"), "allow tool", f"trust {folder}")


def test_a_later_path_adds_no_trust(box):
    box.write(box.outside / "tool", MARKS, 0o755)
    refused_until_allowed(box, lambda: start(box, f"PATH={box.outside}", "/bin/env", "tool"),
                          "allow {env,tool}", f"trust {box.outside}")


def test_under_holds_at_any_depth_and_nowhere_else(box):
    box.policy("allow {make,env}\nallow touch\n under make")
    assert_ran(box, start(box, "make", "--eval", "all: ; : && env -i env touch marker"))
    assert_refused(box, box.bash("make --eval 'all: ; @:'; x=touch; env $x marker"))


def test_under_is_not_met_by_a_borrowed_name(box):
    box.policy("allow env\nallow touch\n under make")
    assert_refused(box, python(box, "os.execv('/bin/env', ['make', 'touch', 'marker'])"))


def test_the_workspace_is_where_the_agent_started(box):
    box.policy("allow touch\nallow env\ndeny touch\n outside-workspace")
    assert_ran(box, start(box, "-C", "/", "env", "touch", box.marker))
    assert_refused(box, start(box, "-C", box.workspace, "env", "touch", "marker", cwd=box.outside),
                   "denied")


@pytest.mark.parametrize("place", ["/", "home"])
def test_there_is_no_workspace_at_the_root_or_at_home(box, place):
    box.policy("allow touch\ndeny touch\n outside-workspace")
    box.marker, cwd = box.home / "marker", box.root / place
    result = start(box, "touch", box.marker, cwd=cwd)
    assert_refused(box, result, "denied")
    assert "no workspace" in result.stderr.lower()
    assert_ran(box, start(box, "touch", box.marker, cwd=cwd, env={"SHIMGATE_WORKSPACE": box.home}))


# Writes where no command may, and then starts one.
AGENT = "import os; open('../home/.free', 'w'); os.system('touch marker')"


@pytest.mark.parametrize("launcher", [
    f"#!/usr/bin/env python3\n{AGENT}",
    f'#!/bin/sh\nexec {PYTHON} -c "{AGENT}"',
    f'#!/usr/bin/env bash\nexec env A=b nice {PYTHON} -c "{AGENT}"',
    "#!/bin/sh\nexec ./second",
])
def test_a_launcher_script_stays_the_agent(box, launcher):
    box.env["PATH"] = "/usr/bin:/bin"
    box.write("launcher", launcher, 0o755)
    box.write("second", f"#!/usr/bin/env python3\n{AGENT}", 0o755)
    refused_until_allowed(box, lambda: box.guarded("./launcher"), "confine writes")
    assert (box.home / ".free").exists()


@pytest.mark.parametrize("text, rules, reason", [
    ("touch marker; :", "", "not-allowed"), ("exec touch marker", "deny touch", "denied"),
    (f"exec {PYTHON} -c \"import os; os.execlp('touch', 'touch', 'marker')\"", "", "not-allowed"),
])
def test_a_launcher_is_free_only_up_to_the_first_program(box, text, rules, reason):
    box.write("launcher", f"#!/bin/sh\n{text}\n", 0o755)
    box.policy("allow touch")
    assert_ran(box, box.guarded("./launcher"))
    box.policy(rules)
    assert_refused(box, box.guarded("./launcher"), reason)


@pytest.mark.parametrize("grant, between, is_agent", [
    ("", [], False), ("grant agent", [], True), ("grant agent", ["timeout", "60"], False)])
def test_grant_agent_holds_for_direct_children(box, grant, between, is_agent):
    box.policy(f"confine writes\nallow timeout\nallow {PYTHON}\n{grant}")
    result = python(box, "subprocess.run(sys.argv[1:])", *between, PYTHON, "-c", AGENT)
    assert (box.home / ".free").exists() == is_agent
    if is_agent:
        assert_refused(box, result)
    else:
        assert "PermissionError" in result.stderr


def locked(box, rules=""):
    return f"locked\nagent env\nworkspace {box.workspace}\nlog file {box.ring}\n{rules}\n"


def test_a_locked_policy_ignores_variables(box):
    box.policy("mode full")
    box.write(box.home / ".config/shimgate/policy", "mode full")
    env = {"SHIMGATE_LOG": box.outside / "ring", "SHIMGATE_WORKSPACE": "/"}
    text = locked(box, "allow touch\ndeny touch\n outside-workspace")
    assert_ran(box, under_system_policy(box, text, "env", "touch", "marker", env=env))
    result = under_system_policy(box, text, "env", "touch", "/absent/marker", env=env)
    assert_refused(box, result, "denied")
    assert not (box.outside / "ring").exists()


def test_a_locked_policy_judges_a_first_process_that_is_not_its_agent(box):
    assert_ran(box, under_system_policy(box, locked(box, "allow touch"), "touch", "marker"))
    assert_refused(box, under_system_policy(box, locked(box), "touch", "marker"))


def test_a_locked_policy_ignores_another_sessions_variables(box):
    box.policy("mode full")
    lines = start(box, "printenv").stdout.splitlines()
    env = dict(line.split("=", 1) for line in lines if line.startswith("SHIMGATE_"))
    assert_ran(box, under_system_policy(box, "mode deny", "env", "touch", "marker", env=env))
    assert_refused(box, under_system_policy(box, locked(box), "env", "touch", "marker", env=env))


def test_a_broken_system_policy_counts_as_locked(box):
    box.policy("mode full")
    result = under_system_policy(box, "lokced\n", "touch", "marker")
    assert result.returncode == 126 and "/etc/shimgate/policy:1" in result.stderr
    assert not box.marker.exists()


# The agent changes the snapshot, and then starts a process that has to read it.
CHANGE_SNAPSHOT = """
import glob
snapshot, = glob.glob(os.environ['SHIMGATE_LOG'] + '.d/policy-*')
{}
subprocess.run(['env', 'touch', 'marker'])"""


def test_a_large_policy_travels_as_a_file(each_user):
    box = each_user
    refused_until_allowed(box, lambda: start(box, "env", "-i", "env", "touch", "marker"),
                          f"allow env\nconfine writes\n{PADDING}")
    assert len(start(box, "env").stdout) < 4096


@pytest.mark.parametrize("change", [
    "open(snapshot, 'w').close()",
    "text = open(snapshot, 'rb').read(); open(snapshot, 'wb').write(text.replace(b'ng7', b'ng_'))",
    "open(snapshot, 'ab').write(b'more')",
    "os.unlink(snapshot); os.mkfifo(snapshot)",
    "os.unlink(snapshot); os.symlink('/dev/zero', snapshot)",
])
def test_an_altered_snapshot_fails_closed(box, change):
    box.policy(f"disable agents.files\nallow {{env,touch}}\n{PADDING}")
    assert_ran(box, python(box, CHANGE_SNAPSHOT.format("")))
    result = python(box, CHANGE_SNAPSHOT.format(change))
    assert_refused(box, result, "policy")
    assert "compiled copy" in result.stderr


@pytest.mark.parametrize("change", ["os.unlink(snapshot)",
                                    "shutil.rmtree(os.path.dirname(snapshot))"])
def test_a_removed_snapshot_is_written_again(box, change):
    def run():
        shutil.rmtree(f"{box.ring}.d", ignore_errors=True)
        return python(box, CHANGE_SNAPSHOT.format(change))

    refused_until_allowed(box, run, f"disable agents.files\nallow env\n{PADDING}")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_large_policy_outlasts_a_change_of_user_unless_it_is_private(box):
    def run():
        return start(box, "setpriv", f"--reuid={ORDINARY_UID}", "env", "touch", "marker")

    box.workspace.chmod(0o777)
    box.ring.parent.chmod(0o700)
    box.policy(f"allow {{setpriv,env,touch}}\n{PADDING}")
    assert_ran(box, run())
    box.policy(f"allow {{setpriv,env}}\n{PADDING}")
    assert "[not-allowed" in run().stderr and not box.marker.exists()
    box.policy(f"mode full\n{PADDING}")
    box.policy_file.chmod(0o600)
    assert "compiled copy" in run().stderr and not box.marker.exists()


def test_shimlog_finds_the_ring_that_the_policy_names(box):
    del box.env["SHIMGATE_LOG"]
    box.policy(f"log file {box.ring}\n")
    box.bash("uname")
    assert box.ring.exists() and box.reasons() == ["not-allowed"]
