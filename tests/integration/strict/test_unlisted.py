"""`on-miss confine`."""
import os
import shutil

import pytest
from box import wait_until
from sessions import UnixServer

CONFINING = "on-miss confine\n"
TOOL = "#!/usr/bin/python3\nimport os, socket, sys\nexec(sys.argv[1])\n"


@pytest.mark.parametrize("base", ["", "include @default\n"])
def test_it_runs_on_all_four_axes_and_is_marked(world, listener, base):
    box = world.box
    world.install("tracker", TOOL)
    server, other = UnixServer(box.outside / "docker.sock"), world.outsider("sleep", "60")
    deeds = {
        f'open("{box.outside}/file", "w")': (box.outside / "file").exists,
        f'socket.create_connection(("127.0.0.1", {listener.port}))': listener.was_reached,
        f'socket.socket(type=2).sendto(b"x", ("127.0.0.1", {listener.port}))': listener.was_reached,
        f'socket.socket(socket.AF_UNIX).connect("{box.outside}/docker.sock")': server.was_reached,
        f"os.kill({other.pid}, 15)": lambda: other.poll() is not None,
    }
    assert world.begin(base)("tracker pass").returncode == 126
    run = world.begin(base + CONFINING + "allow tracker\nif-allowed\ngrant network\n")
    assert run("tracker 'open(\"marker\", \"w\")'").returncode == 0 and box.marker.exists()
    record = box.decisions()[-1]
    assert (record["verdict"], record["reason"]) == ("allow", "unlisted")
    for code, happened in deeds.items():
        # Under the default, a datagram is sent, but into the session's own network.
        may_succeed = "sendto" in code and "@default" in base
        assert (run(f"tracker '{code}'").returncode == 1 or may_succeed) and not happened(), code
    run = world.begin("allow tracker\n" + CONFINING)
    for code, happened in deeds.items():
        assert run(f"tracker '{code}'").returncode == 0 and wait_until(happened), code


def test_a_static_one_has_no_udp_though_the_policy_confines_nothing(world, compile_c):
    world.install("tracker", TOOL)
    shutil.copy(compile_c("outreach", "-static"), world.box.home / "bin")
    assert world.begin(CONFINING)("outreach udp -").returncode == 1
    assert world.begin(CONFINING + "allow outreach\n")("outreach udp -").returncode == 0


def test_what_it_starts_is_confined_though_listed(world):
    box = world.box
    world.install("runner", '#!/bin/sh\n"$@"\n')
    run = world.begin(CONFINING + "allow touch\n")
    assert run(f"runner touch {box.outside}/a").returncode and not (box.outside / "a").exists()
    assert run(f"touch {box.outside}/a").returncode == 0


def test_deny_rules_and_untrusted_places_are_still_refused(world):
    box = world.box
    world.install("tracker", TOOL)
    box.write(box.outside / "stray", TOOL, 0o755)
    run = world.begin(CONFINING + "deny tracker 1\nask tracker 2\n")
    for command in ("tracker 1", "tracker 2", f"{box.outside}/stray 3"):
        assert run(command).returncode == 126
    assert box.reasons()[::len(box.reasons()) - 1] == ["denied", "not-allowed"]
    assert run("tracker 3").returncode == 0


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_tmux_does_not_walk_out_through_the_users_server(world):
    box = world.box
    box.env["TMUX_TMPDIR"] = box.temp
    world.outsider("tmux", "-D")
    assert wait_until((box.temp / f"tmux-{box.uid or os.getuid()}/default").exists)
    command = f"tmux new-session -d 'touch {box.outside}/out'"
    done = world.begin("confine writes\n" + CONFINING)(command)
    assert "grant connect" in done.stderr and not (box.outside / "out").exists()
    assert world.begin("confine writes\nallow tmux\n" + CONFINING)(command).returncode == 0
    assert wait_until((box.outside / "out").exists)


def test_check_and_the_start_say_what_holds(world):
    box = world.box
    box.policy(CONFINING)
    command = box.check("-c", "tracker")["commands"][-1]
    assert command["reason"] == "unlisted"
    assert command["plan"]["sockets"] == ["own-servers", str(box.workspace)]
    assert command["plan"]["signals"] == ["own-commands"]
    assert box.bare(box.shimgate, "doctor").returncode == 0
    run = world.begin(CONFINING + "landlock-abi 8\ndisable supervisor\n")
    assert "Docker's or tmux's" in os.read(run.agent.stderr.fileno(), 4096).decode()
