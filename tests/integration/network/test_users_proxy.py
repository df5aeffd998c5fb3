"""The user's own proxy: SOCKS 5, and what is said when it fails."""
import http.server
import socket
import socketserver

import pytest
from internet import FAR

GRANT = f"grant-all connect api.test {FAR}\n"
WAYS = pytest.mark.parametrize("flag", ["", "-p", "--noproxy '*'"])


class Socks(socketserver.StreamRequestHandler):
    """Wants the login me:p@ss, answers by itself, and notes what it was asked for."""

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def handle(self):
        assert self.rfile.read(1) == b"\5"
        if 2 not in self.counted():
            self.wfile.write(b"\5\xff")
            return
        self.wfile.write(b"\5\2")
        is_known = (self.rfile.read(1), self.counted(), self.counted()) == (b"\1", b"me", b"p@ss")
        self.wfile.write(b"\1\0" if is_known else b"\1\1")
        kind = self.rfile.read(4)[3]
        host = self.counted().decode() if kind == 3 else socket.inet_ntoa(self.rfile.read(4))
        self.server.visits.append((host, int.from_bytes(self.rfile.read(2), "big")))
        self.wfile.write(b"\5\0\0\3\5proxy\0\1")
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nsocks")


class Demanding(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(407)

    def log_message(self, *_):
        pass


@WAYS
@pytest.mark.parametrize("url", ["socks5://me:p%40ss@proxy.test",
                                 "SOCKS5H://me:p%40ss@192.0.2.3:1080/"])
def test_a_socks_proxy_is_used(start, internet, flag, url):
    internet.serve(1080, Socks)
    session = start(GRANT, env={"all_proxy": url})
    for host in "api.test", FAR:
        assert session(f"curl -sS {flag} {host}").stdout == "socks"
    assert internet.visits == [("api.test", 80), (FAR, 80)] and "api.test" not in internet.questions


@pytest.mark.parametrize("url, cause", [
    ("http://proxy.test:3128", "answered 407: it wants a login"),
    ("socks5://proxy.test", "wants a login"), ("socks5://me:wrong@proxy.test", "wants a login"),
    ("http://proxy.test:81", "at proxy.test:81 cannot be reached"),
    ("socks4://proxy.test", "is not given as an http:// or socks5:// URL")])
def test_a_proxy_that_fails_is_named_and_not_bypassed(start, internet, url, cause):
    internet.serve(1080, Socks)
    internet.serve(3128, Demanding)
    done = start(GRANT, env={"all_proxy": url})("curl -sS -p api.test")
    assert done.returncode and f"the user's proxy {cause}" in done.stderr
    assert internet.visits == []
