"""An allowed connection is an ordinary one, and a socket that has had one opens nothing else."""
import os
import select
import socket
import struct
import subprocess

import pytest
from box import needs_landlock, wait_until
from internet import FAR, NEAR, OTHER, SILENT, Echo
from sessions import UnixServer, starting

GRANT = f"grant-all connect {FAR} {SILENT} api.test\n"
ABIS = pytest.mark.parametrize("abi", ["", "landlock-abi 4\n", "landlock-abi 2\n"],
                               ids=["newest", "4", "2"])


def table(user, program, *before):
    done = user.bare(*before, "/usr/bin/python3", "-c", "import subprocess, sys\n"
                     "sys.exit(subprocess.call(sys.argv[1:]))", program, FAR, SILENT)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@ABIS
@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("can_take", [True, False], ids=["host", "container"])
def test_socket_calls_go_as_they_do_unguarded(user, internet, compile_c, abi, flags, can_take):
    internet.serve(7, Echo)
    program = compile_c("socket_table", "-pthread", *flags)
    user.policy(f"include @default\n{GRANT}{abi}allow {program}\n")
    lacking = [] if can_take else [compile_c("lacking"), "pidfd_getfd"]
    expected = table(user, program)
    assert len(expected) > 100 and "far, blocking: 120 " in expected
    assert table(user, program, *lacking, *user.launcher("run")) == expected


def test_they_do_so_with_landlock_alone(user, internet, compile_c):
    """Landlock refuses a malformed address before the kernel can say what is wrong with it."""
    needs_landlock(4)
    internet.serve(7, Echo)
    program = compile_c("socket_table", "-pthread")
    user.policy(f"include @default\n{GRANT}allow {program}\n")
    guarded, expected = table(user, program, *user.launcher("unsupervised")), table(user, program)
    assert [line for line in guarded if "mistakes" not in line] == [
        line for line in expected if "mistakes" not in line]


WAYS_OUT = ["link-local", "again", "thread", "clone"]


def is_exposed(internet):
    with internet.afar():
        places = [(NEAR, 3000), (f"fe80::1%{socket.if_nametoindex('far')}", 3000)]
        for place in places:
            try:
                socket.create_connection(place).close()
                return True
            except ConnectionRefusedError:
                pass
    return False


def escapes(user, internet, program, route, lines):
    """The ways by which the program got out, or let another machine in."""
    with internet.afar():
        server = socket.create_server(("::", 7), family=socket.AF_INET6, dualstack_ipv6=True)
    user.policy(f"include @default\n{lines}allow {program}\n")
    found = []
    socket.create_connection(("fe80::2%near", 80)).close()  # until the link is up
    for way in [*WAYS_OUT, *[f"{way}-listen" for way in WAYS_OUT], "route"]:
        running = user.start(*user.launcher(route), "bash", "-c", '"$@"; exit', "agent", program,
                             way, FAR, OTHER, stdin=subprocess.PIPE)
        said = running.stdout.readline()
        assert said in ("done\n", "routed\n"), running.communicate()
        is_reached = bool(select.select([server], [], [], 0)[0])
        if is_reached:
            server.accept()[0].close()
        if is_reached or said == "routed\n" or is_exposed(internet):
            found.append(way)
        running.communicate("\n")
    server.close()
    return found


@ABIS
def test_a_socket_gets_no_further_than_its_grant(user, internet, compile_c, route, abi):
    assert escapes(user, internet, compile_c("escape", "-pthread"), route, GRANT + abi) == []


def test_nor_does_it_in_a_container(user, internet, compile_c, monkeypatch):
    launcher = [compile_c("lacking"), "pidfd_getfd", *user.launcher("run")]
    monkeypatch.setattr(user, "launcher", lambda _: launcher)
    assert escapes(user, internet, compile_c("escape", "-pthread"), "run",
                   GRANT + "landlock-abi 2\n") == []


def test_with_the_whole_network_each_way_leads_out(user, internet, compile_c):
    found = escapes(user, internet, compile_c("escape", "-pthread"), "run", "grant-all network\n")
    assert {"link-local", "again", "link-local-listen", "route"} <= set(found)


@ABIS
@pytest.mark.parametrize("by_proxy", [False, True], ids=["direct", "proxy"])
def test_an_upload_outlasts_the_session(user, internet, route, abi, by_proxy):
    with internet.afar():
        server = socket.create_server((FAR, 81))
    user.policy("include @default\n" + GRANT + abi)
    user.write("send.py", f"""
        import socket
        if {by_proxy}:
            s = socket.create_connection(("198.18.0.1", 3128))
            s.send(b"CONNECT api.test:81 HTTP/1.1\\r\\n\\r\\n")
            s.recv(999)
        else:
            s = socket.create_connection(("api.test", 81))
        s.setblocking(False)
        sent = 0
        try:
            while sent < 5 << 20:
                sent += s.send(bytes(1 << 16))
        except BlockingIOError:
            pass
        print(sent)""")
    done = user.bare(*user.launcher(route), "bash", "-c", "python3 send.py; exit")
    with server, server.accept()[0] as late:
        assert len(late.makefile("rb").read()) == int(done.stdout) > 1 << 16


@ABIS
def test_passive_ftp_finds_the_same_host(start, internet, abi):
    internet.serve(7, Echo)
    done = start("grant-all connect api.test\n" + abi).python("""
        import socket
        control = socket.create_connection(("api.test", 80))
        data = socket.create_connection((control.getpeername()[0], 7))
        data.send(b"u", socket.MSG_OOB)
        print(data.recv(1).decode())""")
    assert done.stdout == "u\n", done.stderr


def test_a_name_gives_its_real_addresses_to_that_program_only(start, internet, route):
    needs_landlock(4)
    session = start("grant-all connect *.test\n")
    done = session.python("""
        import socket
        print(socket.gethostbyname("api.test"), socket.getaddrinfo("six.test", 80)[0][4][0])
        socket.gethostbyname("missing.test")""")
    assert done.stdout == f"{FAR} 2001:db8::2\n" and "gaierror" in done.stderr
    done = session.python(f"import socket; socket.create_connection(('{FAR}', 80))")
    assert f"`grant connect {FAR}:80`" in done.stderr


def test_connections_cost_the_keeper_no_thread_and_no_descriptor(start, user, internet):
    needs_landlock(4)
    with internet.afar():
        server = socket.create_server((FAR, 81), backlog=1000)
    session = start(GRANT, before=["prlimit", "--nofile=1024"])
    done = session.python(f"""
        import socket
        held = [socket.create_connection(("api.test", 81)) for _ in range(900)]
        print(open("/proc/{session.keeper}/status").read().split("Threads:")[1].split()[0])""")
    assert int(done.stdout) < 16, done.stderr
    wait_until(lambda: len(os.listdir(f"/proc/{session.keeper}/fd")) < 40)
    server.close()


def test_relays_leave_the_keeper_room_for_its_other_work(user, internet):
    with internet.afar():
        server = socket.create_server((FAR, 81), backlog=1000)
    with server, starting(user, "unsupervised") as start:
        session = start(GRANT + "landlock-abi 2\n", before=["prlimit", "--nofile=512"])
        done = session.python(f"""
            import socket, subprocess
            held = []
            try:
                while True:
                    held.append(socket.create_connection(("api.test", 81)))
            finally:
                print(len(held), open("/proc/{session.keeper}/status").read().split("Threads:")[1])
                socket.create_server(("127.0.0.1", 0)).close()
                print("still served")""")
        count, threads = map(int, done.stdout.split()[:2])
        assert count > 150 and threads < 16 and "still served" in done.stdout
        assert "as many connections as `ulimit -n` allows" in done.stderr


def test_a_relay_that_dies_resets_its_stream(user, internet):
    with internet.afar():
        server = socket.create_server((FAR, 81))
    with server, starting(user, "unsupervised") as start:
        session = start(GRANT + "landlock-abi 2\n")
        user.write("send.py", "import socket\ns = socket.create_connection(('api.test', 81))\n"
                              "s.send(b'x')\ns.recv(1)")
        session("python3 send.py >/dev/null 2>&1 &")
        with server.accept()[0] as connection:
            assert connection.recv(1) == b"x"
            session.kill_keeper()
            with pytest.raises(ConnectionResetError):
                connection.recv(1)


def test_interfaces_can_be_asked_for_their_addresses(start):
    done = start().python("""
        import fcntl, socket, struct
        any_socket = socket.socket(type=socket.SOCK_DGRAM)
        asked = fcntl.ioctl(any_socket, 0x8915, struct.pack("40s", b"near"))
        print(socket.inet_ntoa(asked[20:24]))""")
    assert done.stdout == NEAR + "\n", done.stderr


def test_curl_needs_no_relay_and_other_programs_get_the_proxy(start, user, internet):
    needs_landlock(4)
    session = start(GRANT)
    assert session("curl -so /dev/null -w '%{remote_ip}' api.test").stdout == FAR
    assert session("printenv HTTPS_PROXY").stdout == "http://198.18.0.1:3128\n"


def test_a_keeper_of_roots_lends_a_command_none_of_its_rights(box_for, internet):
    """An entrypoint often starts as root, and goes on as another user."""
    box = box_for("root")
    box.policy("include @default\nlandlock-abi 2\n")
    servers = {name: UnixServer(box.workspace / name) for name in ("open", "closed")}
    os.chmod(box.workspace / "closed", 0o700)
    box.write("threads.py", """
        import socket, threading, time
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        print([socket.socket(socket.AF_UNIX).connect_ex(name) for name in ("open", "closed")])""")
    done = box.bare(box.shimgate, "run", "--", "python3", "-c", "import os, subprocess; "
                    "os.setgid(4321); os.setuid(4321); subprocess.run(['python3', 'threads.py'])")
    assert done.stdout == "[0, 13]\n", done.stderr
    with servers["open"].socket.accept()[0] as visitor:
        peer = visitor.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    assert struct.unpack("3i", peer)[1:] == (4321, 4321) and not servers["closed"].was_reached()
