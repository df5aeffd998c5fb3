"""What holds alike whether the library or the supervisor confines a command."""
import os
import shutil

import pytest
from agents import AGENT, OWN_SERVER, connecting, python, writing
from box import needs_landlock

CONFINED = "mode full\nconfine writes network\n"
# Removes the temp folder, as the unconfined agent, and then starts the command.
REMOVING_AGENT = "import os; os.removedirs(os.environ['TMPDIR'])" + AGENT


@pytest.mark.parametrize("line", ["", "isolate-all"])
@pytest.mark.parametrize("folder", ["", "with/parents"])
def test_a_temp_folder_that_has_gone_comes_back(each_user, with_and_without_supervisor, folder,
                                                line):
    box = each_user
    if line and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    box.write(box.outside / "other", "")
    temp = box.write(box.outside / "temp" / folder / "old", "").parent
    (temp / "old").unlink()
    box.policy("include @default\n" + line)
    script = 'mkdir -p "$TMPDIR" && touch "$TMPDIR/file" && touch marker'
    done = box.guarded(*python(REMOVING_AGENT, "sh", "-c", script), env={"TMPDIR": temp})
    assert box.marker.exists(), done.stderr
    assert temp.stat().st_mode & 0o777 == 0o700


def test_a_missing_temp_folder_opens_nothing_beside_it(each_user, command):
    needs_landlock(1)
    box = each_user
    box.policy(CONFINED)
    for path, written in ((box.outside / "beside", False), (box.outside / "temp" / "file", True)):
        command(box, *writing(path), env={"TMPDIR": box.outside / "temp"})
        assert path.exists() == written


@pytest.mark.parametrize("lines, confined", [
    (CONFINED, True), (CONFINED + "landlock-abi 0", False),
    ("mode full\nconfine network\nhide /etc/hosts\nlandlock-abi 0", False)])
def test_the_record_says_what_was_applied(each_user, command, listener, lines, confined):
    needs_landlock(1)
    box = each_user
    box.policy(lines)
    command(box, *python(AGENT, "sh", "-c", '"$@"', "-", *writing(box.outside / "file")))
    assert (box.outside / "file").exists() != confined
    command(box, *connecting(listener))
    assert not listener.was_reached()
    assert [(record["confined"], record["detail"]) for record in box.commands()] == [
        (confined, None if confined else "confined but for files: no Landlock")] * 4


def test_a_policy_that_needs_no_landlock_is_confined_without_it(box, command, listener):
    box.policy("mode full\nconfine network\nlandlock-abi 0")
    command(box, *connecting(listener))
    assert not listener.was_reached() and box.decisions()[0]["confined"]


def test_the_record_tells_of_a_kernel_without_seccomp(box, compile_c):
    box.policy(CONFINED)
    box.bare(compile_c("lacking"), "seccomp", "/usr/bin/env", f"LD_PRELOAD={box.library}",
             *python(AGENT, *python("import socket; socket.socket(); open('marker', 'w')")))
    assert box.marker.exists()
    assert [(record["confined"], record["detail"]) for record in box.decisions()] == [
        (False, "confined but for the network: no seccomp")]


def test_a_private_network_keeps_the_user(each_user, command):
    if each_user.bare("unshare", "--map-current-user", "--net", "true").returncode:
        pytest.skip("needs namespaces")
    each_user.policy(CONFINED + "grant-all loopback")
    done = command(each_user, *python(OWN_SERVER + "import os; print(os.getuid())"))
    assert done.stdout == f"hello\n{each_user.uid or os.getuid()}\n", done.stderr


def test_a_private_network_beneath_a_confined_program(each_user, command, compile_c, listener):
    """The outer program's Landlock layer closes uid_map, so only a supervisor can write it."""
    needs_landlock(1)
    box = each_user
    if box.bare("unshare", "--map-current-user", "--net", "true").returncode:
        pytest.skip("needs namespaces")
    outer = compile_c("attempt", "-static")
    box.policy(CONFINED + f"allow {outer}\ngrant network\nallow python3\ngrant loopback")
    done = command(box, outer, "run", *python("import os; print(os.getuid())" + OWN_SERVER))
    served = [] if box.decisions()[-1]["via"] == "load" else ["hello"]
    assert done.stdout.split() == [str(box.uid or os.getuid()), *served], done.stderr
    command(box, outer, "run", *connecting(listener))
    assert not listener.was_reached()


def test_a_private_network_within_another_user_namespace(each_user, command, compile_c):
    box = each_user
    if box.bare("unshare", "-c", "unshare", "-c", "--net", "true").returncode:
        pytest.skip("needs nested namespaces")
    outer = compile_c("attempt", "-static")
    box.policy(CONFINED + f"allow {{unshare,{outer}}}\ngrant unconfined\ngrant-all loopback")
    done = command(box, "/usr/bin/unshare", "-c", outer, "run", *python(OWN_SERVER))
    assert done.stdout == "hello\n", done.stderr


@pytest.mark.parametrize("call, step", [
    ("socket", "raise the loopback device"), ("capset", "drop capabilities"),
    ("landlock_restrict_self", "add a Landlock layer")])
def test_a_step_that_fails_is_named_and_nothing_runs(box_for, compile_c, command, call, step):
    needs_landlock(1)
    box = box_for("root")
    if box.bare("unshare", "--net", "true").returncode:
        pytest.skip("needs namespaces")
    lacking = compile_c("lacking", "-static")
    box.policy(CONFINED + f"grant-all loopback\nallow {lacking}\ngrant unconfined")
    done = command(box, lacking, call, "/usr/bin/touch", "marker")
    assert f"cannot {step}: " in done.stderr and not box.marker.exists()
    command(box, lacking, "pidfd_getfd", "/usr/bin/touch", "marker")
    assert box.marker.exists()
