"""grant connect: named destinations, against a second host."""
import http.server
import os
import random
import signal
import socket
import threading
import time

import pytest
from internet import FAR, FAR6, LINK_LOCAL, OTHER

PAGE = "far page\n"
PROXIED = "curl -sS -x 198.18.0.1:3128"
WAYS = pytest.mark.parametrize("curl", ["curl -sS", PROXIED, PROXIED + " -p"],
                               ids=["direct", "proxy", "tunnel"])


def granting(destinations, program="curl"):
    return f"allow {program}\n    grant connect {destinations}\n"


def fetch(session, curl, url):
    """The URL is hidden from the shell reader, so that it is the keeper that decides."""
    session.box.write("url", f'url = "{url}"\n')
    return session(f"{curl} -g -K url")


@WAYS
def test_it_opens_what_it_names_and_nothing_else(start, internet, curl):
    session = start(granting(f"API.test:80 *.cdn.test six.test {OTHER}:8080 [{FAR6}]:8080"))
    for url in ("api.test", "api.test.", "a.cdn.test", "b.a.cdn.test:8080", "six.test",
                f"{OTHER}:8080", f"[{FAR6}]:8080"):
        assert fetch(session, curl, f"http://{url}/").stdout == PAGE, url
    del internet.visits[:], internet.questions[:]
    for url in ("api.test:8080", "cdn.test", "evilcdn.test", "secret.other.test", FAR, OTHER,
                f"[{FAR6}]", "other.test:8080"):
        done = fetch(session, curl, f"http://{url}/")
        assert f"`grant connect {url}" in done.stdout + done.stderr, url
    assert internet.visits == internet.questions == []


@WAYS
def test_a_redirect_or_a_proxy_option_leads_nowhere(start, user, internet, curl):
    session = start(granting("api.test"))
    fetch(session, curl + " -L", "http://api.test/to/other.test")
    fetch(session, f"curl -sS -x {OTHER}:8080", "http://api.test/")
    fetch(session, f"curl -sS --noproxy '*' --resolve api.test:80:{OTHER}", "http://api.test/")
    user.write(user.home / ".curlrc", "proxy = other.test:8080\n")
    fetch(session, "curl -sS", "http://api.test/")
    assert internet.visits == [(FAR, "/to/other.test")] and "other.test" not in internet.questions
    (user.home / ".curlrc").unlink()
    assert fetch(session, curl + " -L", "http://api.test/to/api.test").stdout == PAGE


@WAYS
@pytest.mark.parametrize("name, address", [("inward.test:5432", "localhost:5432"),
                                           ("near.test:80", f"{LINK_LOCAL}:80")])
def test_a_name_that_leads_inward_needs_the_address_too(start, internet, curl, name, address):
    internet.serve(5432, near=True)
    done = fetch(start(granting(name)), curl, f"http://{name}/")
    assert f"`grant connect {address}`" in done.stdout + done.stderr and internet.visits == []
    assert fetch(start(granting(f"{name} {address}")), curl, f"http://{name}/").stdout == PAGE


def test_each_destination_is_logged_once_for_each_process(start, user):
    session = start(granting("api.test", "python3"))
    for _ in range(2):
        assert session.python("""
            import socket
            for port in [80, 8080] * 5:
                socket.create_connection(("api.test", port)).close()""").returncode == 0
    made = [r for r in user.records() if r["type"] == "connection"]
    assert [r["detail"] for r in made] == ["api.test:80", "api.test:8080"] * 2
    assert {r["argv"][0] for r in made} == {"python3"} and len({r["pid"] for r in made}) == 2


GET = "import socket; socket.create_connection(('api.test', 80)).send(b'GET / HTTP/1.0\\n\\n')"


def test_a_command_cannot_borrow_anothers_grant(start, user, internet):
    session = start(granting("api.test", "printenv") + granting("api.test", "./granted.py"))
    user.write("granted.py", "#!/usr/bin/python3\n" + GET, 0o755)
    state = session("printenv SHIMGATE_PROCESS").stdout.strip()
    user.write("get.py", GET)
    done = session.python(f"""
        import ctypes, os, platform, re, sys
        state = re.sub("pid=.*?,exec=.*?,", "pid=%x," % os.getpid(), {state!r})
        def strings(items):
            return (ctypes.c_char_p * (len(items) + 1))(*[item.encode() for item in items])
        variables = [f"{{k}}={{v}}" for k, v in {{**os.environ, "SHIMGATE_PROCESS": state}}.items()]
        ctypes.CDLL("libc.so.6").execve(sys.executable.encode(), strings(["python3", "get.py"]),
                                        strings(variables))""")
    assert done.returncode and "gaierror" in done.stderr and internet.questions == []
    assert session("./granted.py").returncode == 0 and "api.test" in internet.questions


@pytest.mark.parametrize("lines, reached", [
    ("", False), ("    inherit\n", True), (granting("api.test other.test", "python3"), True)])
def test_a_child_has_only_what_both_it_and_its_parent_have(start, user, internet, lines, reached):
    user.write("get.py", GET)
    user.write("other.py", GET.replace("api.test", "other.test"))
    user.write("Makefile", "all:\n\tpython3 get.py\n\tpython3 other.py\n")
    assert start(granting("api.test", "make") + lines)("make -i").returncode == 0
    assert set(internet.questions) == ({"api.test"} if reached else set())


def test_connect_reports_what_the_destination_did(start):
    done = start(granting("*.test", "python3")).python("""
        import errno, socket, time
        assert socket.socket().connect_ex(("api.test", 81)) == errno.ECONNREFUSED
        slow = socket.socket()
        slow.setblocking(False)
        assert slow.connect_ex(("silent.test", 80)) == errno.EINPROGRESS
        assert slow.connect_ex(("silent.test", 80)) == errno.EALREADY
        assert socket.gethostbyname_ex("api.test")[2] == [socket.gethostbyname("api.test")]
        """)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_slow_destination_is_still_reached(start, internet):
    with internet.afar():
        full = socket.create_server((FAR, 81), backlog=0)
    waiting = socket.create_connection((FAR, 81))

    def make_room():
        while "api.test" not in internet.questions:
            time.sleep(0.01)
        time.sleep(0.6)
        full.accept()[0].close()
        with full.accept()[0] as late:
            late.send(b"late")

    threading.Thread(target=make_room, daemon=True).start()
    done = start(granting("api.test", "python3")).python("""
        import socket
        print(socket.create_connection(("api.test", 81), timeout=60).recv(4).decode())""")
    assert done.stdout == "late\n", done.stderr
    waiting.close()
    full.close()


@WAYS
def test_large_bodies_pass_whole_in_both_directions(start, user, curl):
    (user.workspace / "sent").write_bytes(os.urandom(20 << 20))
    fetch(start(granting("api.test")), curl + " -H Expect: --data-binary @sent -o got",
          "http://api.test/")
    assert (user.workspace / "got").read_bytes() == (user.workspace / "sent").read_bytes()


class UsersProxy(http.server.BaseHTTPRequestHandler):
    """Answers by itself, and notes what it was asked for."""
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        self.server.visits.append((self.path, self.headers["Proxy-Authorization"]))
        self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        self.close_connection = False

    def do_GET(self):
        if self.path.startswith("http"):
            self.server.visits.append((self.path, self.headers["Proxy-Authorization"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")
        self.close_connection = False

    def log_message(self, *_):
        pass


PROXY = {name: "http://me:p%40ss@proxy.test:3128" for name in ("http_proxy", "HTTPS_PROXY")}
LOGIN = "Basic bWU6cEBzcw=="


@WAYS
def test_the_users_proxy_is_used_and_opens_nothing_more(start, internet, curl):
    internet.serve(3128, UsersProxy)
    session = start(granting("api.test *.cdn.test"), env={**PROXY, "no_proxy": "x.test,.cdn.test"})
    assert fetch(session, curl, "http://api.test/").stdout == "proxied"
    assert fetch(session, curl, "http://a.cdn.test/").stdout == PAGE
    assert internet.visits[0] in [("http://api.test:80/", LOGIN), ("api.test:80", LOGIN)]
    for way in (curl, "curl -sS -x proxy.test:3128", "curl -sS -p -x proxy.test:3128"):
        done = fetch(session, way, "http://other.test/")
        assert "`grant connect other.test:80`" in done.stdout + done.stderr
    assert len(internet.visits) == 2 and "api.test" not in internet.questions


@pytest.mark.parametrize("header", ["", "Content-Length: 0\\r\\n", "X: y\\n\\n",
                                    "Transfer-Encoding: chunked\\r\\n"])
def test_no_second_request_slips_through_to_the_users_proxy(start, internet, header):
    internet.serve(3128, UsersProxy)
    start(granting("api.test", "python3"), env=PROXY).python(f"""
        import socket
        proxy = socket.create_connection(("proxy.test", 3128), timeout=0.5)
        proxy.send(b"GET http://api.test/ HTTP/1.1\\r\\n{header}\\r\\n"
                   b"GET http://other.test/ HTTP/1.1\\r\\n\\r\\n")
        while proxy.recv(999):
            pass""")
    assert internet.visits == ([] if header[:1] in ("X", "T") else [("http://api.test:80/", LOGIN)])


def test_a_keeper_killed_at_random_opens_nothing(start, user, internet, route):
    internet.serve(5432, near=True)
    user.write("busy.py", f"""
        import socket, time
        end = time.time() + 0.5
        while time.time() < end:
            for place in ("api.test", 8080), ("{OTHER}", 80), ("localhost", 5432):
                try:
                    with socket.create_connection(place) as s:
                        s.send(b"GET / HTTP/1.0\\n\\n")
                        s.recv(1)
                except OSError:
                    pass
        socket.create_connection(("api.test", 80))""")
    for seed in range(3):
        session = start(granting("api.test", "python3"))
        keeper, before = session.keeper, len(internet.visits)

        def kill():
            while len(internet.visits) == before:
                time.sleep(0.001)
            time.sleep(random.Random(seed).random() / 10)
            os.kill(keeper, signal.SIGKILL)

        threading.Thread(target=kill, daemon=True).start()
        done = session("python3 busy.py")
        assert done.returncode and "shimgate's keeper" in done.stderr, done.stderr
    assert {address for address, _ in internet.visits} == {FAR}


@pytest.mark.parametrize("word, problem", [
    ("https://api.test", "without a scheme"), ("api.test:http", "a port is a number"),
    ("api.test:0", "a port is a number"), ("*", "a wildcard"), ("a.*.test", "a wildcard"),
    ("10.0.0.0/8", "range"), ("010.0.0.1", "four plain numbers"), ("1:2", "four plain numbers"),
    ("[::1", "not closed"), ("1::2::3", "IPv6"), ("bücher.test", "xn--"), ("", "connect needs"),
    ("api.test write x", "a line of its own")])
def test_a_mistake_is_named(box, word, problem):
    box.policy(f"allow curl\n    grant connect {word}\n")
    done = box.bare(box.shimgate, "check", "curl")
    assert done.returncode == 2 and "policy:2" in done.stderr and problem in done.stderr
