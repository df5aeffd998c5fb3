"""No work passes between an agent and a copy of it in another session, or in none."""
import os
import shutil
import signal
import socket
import subprocess
import uuid
from contextlib import ExitStack

import pytest

from standin import PLACES, install

# serve ADDRESS runs what it is sent, until that is "stop". send ADDRESS COMMAND sends it.
# spawn ADDRESS COMMAND FILE starts FILE as its daemon first.
AGENT = """\
    #!/usr/bin/python3
    import os, select, socket, subprocess, sys
    part, where, *rest = sys.argv[1:]
    family, address = ((socket.AF_INET, ("127.0.0.1", int(where))) if where.isdigit() else
                       (socket.AF_UNIX, where.replace("@", "\\0") if where[0] == "@" else where))

    def send(command):
        with socket.socket(family) as connection:
            connection.connect(address)
            connection.sendall(command.encode() + b"\\n")
            return part == "drop" or print(connection.recv(99).decode())

    if part == "serve":
        listener = socket.socket(family)
        listener.bind(address)
        listener.listen()
        listener.setblocking("polling" not in rest)
        print(listener.getsockname()[1] if where == "0" else where, os.getpid(), flush=True)
        while True:
            "polling" in rest and select.select([listener], [], [])
            try:
                connection, _ = listener.accept()
            except BlockingIOError:
                continue
            command = connection.makefile().readline().strip()
            if command == "stop":
                break
            status = subprocess.run(["bash", "-c", command]).returncode
            try:
                connection.sendall(b"ran %d" % status)
            except OSError:
                pass
            connection.close()
    elif part == "spawn":
        daemon = subprocess.Popen([*rest[1:], "serve", where], stdout=subprocess.PIPE)
        daemon.stdout.readline() or sys.exit("no daemon")
        send(rest[0])
        print("ready", flush=True)
        sys.stdin.read()
        send("stop")
    else:
        if part == "peer":
            own = socket.socket(socket.AF_UNIX)
            own.bind(where + ".own")
            own.listen()
        send(rest[0])
"""
SUPERVISION = pytest.mark.parametrize("flags", [[], ["--no-supervisor"]], ids=["full", "library"])
ADDRESSES = pytest.mark.parametrize("kind", ["path", "abstract", "tcp"])


def place(box, path="one/helper.py", more=""):
    return box.write(box.outside / path, AGENT + more, 0o755)


def address(box, kind="path"):
    return {"path": box.outside / "socket", "abstract": f"@{uuid.uuid4()}", "tcp": 0}[kind]


def run(box, *flags):
    return [box.shimgate, "run", *flags, "--"]


def editor(box):
    """A program that speaks the agent's protocol, and is no copy of it."""
    return place(box, "editor/editor.py", "    # Another program.\n")


def tell(box, where, command):
    return box.bare(editor(box), "send", where, command).stdout.strip()


@pytest.fixture
def serve(box):
    """serve(ARGV...) starts a server, and returns where it listens and its pid."""
    with ExitStack() as cleanup:
        def start(*argv, **options):
            server = cleanup.enter_context(box.start(*argv, stderr=None, **options))
            where, pid = server.stdout.readline().split()
            cleanup.callback(end, int(pid))
            return where, pid

        def end(pid):
            os.kill(pid, signal.SIGKILL)

        yield start


@SUPERVISION
@ADDRESSES
def test_the_agent_is_ended_rather_than_use_an_old_daemon(box, serve, flags, kind):
    agent = place(box)
    where, pid = serve(agent, "serve", address(box, kind))
    done = box.bare(*run(box, *flags), agent, "send", where, "touch marker")
    assert done.returncode == 125 and f"`kill {pid}`" in done.stderr
    assert tell(box, where, "true") == "ran 0" and not box.marker.exists()
    assert box.reasons() == ["socket"]

    assert box.bare(agent, "send", where, "touch marker").returncode == 0 and box.marker.exists()


@pytest.mark.parametrize("policy", ["include @strict", "mode full", "mode audit"])
def test_under_any_policy_and_by_either_route(box, serve, launch, policy):
    box.policy(policy)
    agent = place(box)
    where, _ = serve(agent, "serve", address(box))
    done = launch(agent, "send", where, "touch marker")
    assert done.returncode in (125, 126) and "Stop that daemon" in done.stderr
    assert not box.marker.exists()


@pytest.mark.parametrize("spelling", ["../outside/socket", "link"])
def test_however_the_socket_is_named(box, serve, spelling):
    agent = place(box)
    (box.workspace / "link").symlink_to(serve(agent, "serve", address(box))[0])
    assert box.bare(*run(box), agent, "send", spelling, "touch marker").returncode == 125
    assert not box.marker.exists()


@pytest.mark.parametrize("own, other, is_copy", [
    ("one/helper.py", "two/helper.py", True),
    ("helper-1.2/bin/helper", "helper-1.3/bin/helper-v1.3", True),
    ("helper/versions/1.2", "helper/versions/1.3", True),
    ("helper-1/dist/main.py", "elsewhere/helper-2/dist/main.py", True),
    ("a/node_modules/helper/cli.js", "b/node_modules/helper/lib/daemon.js", True),
    ("node_modules/helper/cli.js", "node_modules/helper-linux-x64/engine", True),
    (f"node_modules/{PLACES['claude']}", ".local/share/claude/versions/2.1.0", True),
    ("one/helper.py", "one/model.py", False),
    ("one/main.py", "one/server.py", False),
    ("one/main.py", "two/main.py", False),
    ("node_modules/helper/cli.js", "node_modules/proxy/cli.js", False)])
def test_what_counts_as_a_copy(box, serve, own, other, is_copy):
    server = place(box, other, "    # Another version, or another program.\n")
    where, _ = serve("python3", "-u", server, "serve", address(box))
    done = box.bare(*run(box), place(box, own), "send", where, "touch marker")
    assert (done.returncode, box.marker.exists()) == ((125, False) if is_copy else (0, True))


def test_a_copy_under_another_name_and_one_that_an_update_removed(box, serve):
    renamed, removed = place(box, "cache/f00d"), place(box, "old/helper.py", "    # Older.\n")
    places = [serve(server, "serve", address(box, "abstract"))[0] for server in (renamed, removed)]
    removed.unlink()
    for where in places:
        assert box.bare(*run(box), place(box), "send", where, "touch marker").returncode == 125
    assert not box.marker.exists()


def test_the_daemon_of_another_session_is_outside_too(box, serve):
    agent = place(box)
    where, _ = serve(*run(box), agent, "serve", address(box))
    assert box.bare(*run(box), agent, "send", where, "touch marker").returncode == 125
    assert not box.marker.exists()


@SUPERVISION
def test_a_peer_is_only_refused(box, serve, flags):
    agent = place(box)
    where, _ = serve(agent, "serve", address(box))
    done = box.bare(*run(box, *flags), agent, "peer", where, "touch marker")
    assert done.returncode == 1 and "PermissionError" in done.stderr and not box.marker.exists()


@pytest.mark.parametrize("part", ["serve", "send"])
def test_the_policy_can_say_that_a_part_is_shared(box, serve, part):
    agent = place(box)
    box.policy(f"include @default\nprogram helper.py {part}\n  means shared\n")
    where, _ = serve(agent, "serve", address(box))
    assert box.bare(*run(box), agent, "send", where, "touch marker").returncode == 0
    assert box.marker.exists()


@pytest.mark.parametrize("words, is_shared", [
    (["stop"], True), (["--bg-pty-host"], True), (["--bg"], False), (["--bg", "stop"], False),
    (["--chrome"], False), (["--bg", "--bg-pty-host"], False)])
def test_claude_is_shared_only_by_its_whole_first_argument(box, serve, words, is_shared):
    where, _ = serve(place(box, "old/claude"), "serve", address(box))
    agent = box.write(box.outside / "claude", AGENT.replace("[1:]\n", "[-3:]\n", 1), 0o755)
    done = box.bare(*run(box), agent, *words, "send", where, "touch marker")
    assert (done.returncode, box.marker.exists()) == ((0, True) if is_shared else (125, False))


@SUPERVISION
@ADDRESSES
@pytest.mark.parametrize("manner", ["blocking", "polling"])
def test_the_sessions_daemon_serves_no_other_copy(box, serve, flags, kind, manner):
    agent = place(box)
    where, _ = serve(*run(box, *flags), agent, "serve", address(box, kind), manner)
    assert "ran" not in box.bare(agent, "send", where, "touch marker").stdout
    assert tell(box, where, "true") == "ran 0" and not box.marker.exists()
    assert box.reasons() == ["socket"]

    assert tell(box, where, "touch marker") == "ran 0" and box.marker.exists()


def spawn(box, flags, agent, command, *daemon):
    """Returns once the daemon has answered. It is stopped as the input is closed."""
    session = box.start(*run(box, *flags), agent, "spawn", box.temp / "socket", command, *daemon,
                        stdin=subprocess.PIPE)
    session.answer = session.stdout.readline().strip()
    session.stdout.readline()
    return session


@SUPERVISION
@pytest.mark.parametrize("interpreter", [[], ["python3"]])
@pytest.mark.parametrize("copy", ["one/helper.py", "cache/f00d"])
def test_an_unknown_agent_starts_its_own_daemon_guarded(box, flags, interpreter, copy):
    command = f"touch marker; touch {box.home}/escaped"
    with spawn(box, flags, place(box), command, *interpreter, place(box, copy)) as session:
        assert session.answer.startswith("ran")
    assert not (box.home / "escaped").exists()
    assert [record["command"] for record in box.decisions() if record.get("origin") == "call"] == [
        command]


@pytest.mark.parametrize("folder, is_agent", [("outside", True), ("workspace", False),
                                              ("temp", False)])
def test_a_copy_that_commands_can_write_is_not_the_agent(box, folder, is_agent):
    text = AGENT.replace("    part, ", "    sys.argv[1] == 'serve' and "
                         "open(os.environ['HOME'] + '/.by-agent', 'w')\n    part, ", 1)
    agent = box.write(box.outside / "one/helper.py", text, 0o755)
    copy = box.write(getattr(box, folder) / "copy.py", text, 0o755)
    with spawn(box, [], agent, "true", "python3", copy):
        assert (box.home / ".by-agent").exists() == is_agent


@SUPERVISION
def test_such_a_copy_serves_nobody_else_either(box, flags):
    agent = place(box)
    with spawn(box, flags, agent, "true", "python3", box.write("copy.py", AGENT)) as session:
        assert session.answer == "ran 0"
        assert "ran" not in box.bare(agent, "send", box.temp / "socket", "touch marker").stdout
    assert not box.marker.exists()


@SUPERVISION
def test_work_is_not_taken_from_a_copy_that_has_already_gone(box, flags):
    agent, where, gate = place(box), box.temp / "socket", box.workspace / "gate"
    os.mkfifo(gate, 0o666)
    box.own(gate)
    with spawn(box, flags, agent, "true", agent):
        with box.start(editor(box), "send", where, "cat gate") as busy:
            with open(gate, "w"):
                assert box.bare(agent, "drop", where, "touch marker").returncode == 0
            assert busy.stdout.read() == "ran 0\n"
        assert tell(box, where, "true") == "ran 0"
    assert not box.marker.exists()


@pytest.fixture
def native(box, compile_c):
    """A static agent, which no hook sees. native(PATH) installs it."""
    def install_at(path):
        return shutil.copy(compile_c("daemon", "-static"), box.write(box.outside / path, "", 0o755))

    return install_at


def test_a_static_agent_is_kept_from_its_old_daemon(box, serve, native):
    where, _ = serve(native("cache/f00d"), "serve", address(box))
    agent = native("one/helper")
    assert box.bare(*run(box), agent, "send", where, "touch marker").returncode == 125
    assert not box.marker.exists()
    assert box.bare(agent, "send", where, "touch marker").returncode == 0 and box.marker.exists()


def test_a_static_daemon_serves_no_other_copy_and_still_takes_signals(box, native):
    agent, where = native("one/helper"), address(box)
    with box.start(*run(box), agent, "serve", where) as session:
        pid = int(session.stdout.readline().split()[1])
        try:
            assert "ran" not in box.bare(agent, "send", where, "touch marker").stdout
            assert tell(box, where, "true") == "ran" and not box.marker.exists()
            os.kill(pid, signal.SIGUSR1)
            assert session.stdout.readline() == "signalled\n"
            assert tell(box, where, "touch marker") == "ran" and box.marker.exists()
        finally:
            os.kill(pid, signal.SIGTERM)
    assert session.returncode == 128 + signal.SIGTERM


def test_an_accepted_connection_is_as_the_kernel_would_give_it(box):
    agent = box.write(box.outside / "helper.py", """\
        import os, select, socket
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setblocking(False)
        print(listener.getsockname()[1], flush=True)
        select.select([listener], [], [])
        connection, peer = listener.accept()
        print(peer[1], connection.get_inheritable(), os.get_blocking(connection.fileno()))
        try:
            listener.accept()
        except BlockingIOError:
            print("no more")
        """)
    with box.start(*run(box), "python3", agent) as session:
        with socket.create_connection(("127.0.0.1", int(session.stdout.readline()))) as connection:
            assert session.stdout.read() == f"{connection.getsockname()[1]} False True\nno more\n"


@pytest.mark.parametrize("name, before, after", [
    ("codex", None, ""), ("codex", "ws://own", "ws://own"), ("stranger", None, "None")])
def test_codex_is_told_to_work_without_its_daemon(box, launch, name, before, after):
    script = box.write(install(box, name), """\
        #!/usr/bin/python3
        import os
        print(os.environ.get("CODEX_EXEC_SERVER_URL"))
        """, 0o755)
    assert launch(script, env={"CODEX_EXEC_SERVER_URL": before}).stdout == f"{after}\n"
