"""grant request, and the keeper's reading of HTTP."""
import shutil

import pytest
from box import ROOT
from internet import FAR, OTHER
from secure import PLACEHOLDER, TOKEN, talk

GRANT = """allow {curl,python3}
    grant request {GET,HEAD} https://api.test/mine/** https://api.test/users/*/name
    grant request post https://api.test/mine/notes http://api.test:81/plain
"""
CURL = "curl -sS --path-as-is -g"
LAST = b"GET /mine/last HTTP/1.1\r\nHost: api.test\r\nConnection: close\r\n\r\n"


def fetch(session, options, url):
    """The URL is hidden from the shell reader, so that it is the keeper that decides."""
    session.box.write("url", f'url = "{url}"\n')
    done = session(f"{CURL} {options} -K url")
    return done.stdout + done.stderr


@pytest.mark.parametrize("kernel", ["", "landlock-abi 2\n", "landlock-abi 4\n"])
@pytest.mark.parametrize("way", ["", "--noproxy '*'"])
def test_it_opens_what_it_names_and_nothing_else(start, hosts, kernel, way):
    session = start(kernel + GRANT + "    grant credential ACCESS api.test\n")
    for method, url in (("GET", "https://api.test/mine/a/b?c=/../d"),
                        ("GET", "https://API.test./users/m%65/name"),
                        ("GET", "https://api.test/mine/@team%2Ftool"),
                        ("POST", "https://api.test/mine/notes"),
                        ("POST", "http://api.test:81/plain")):
        assert fetch(session, f"{way} -X {method}", url) == "ok\n", url
    hosts.take()
    for request in ("POST https://api.test/mine/a", "GET https://api.test/theirs",
                    "DELETE https://api.test/mine/notes", "GET https://api.test/users/a/b/name",
                    "GET https://api.test/mineral", "GET http://api.test:81/mine/a"):
        method, url = request.split()
        assert f"`grant request {request}`" in fetch(session, f"{way} -X {method}", url)
    assert "api.test:8443 is not a granted" in fetch(session, way, "https://api.test:8443/mine/a")
    assert not hosts.requests


def test_encoded_and_climbing_paths_gain_nothing(start, hosts):
    session = start(GRANT)
    for path in ("mine/../theirs", "mine/%2e%2E/theirs", "mine/..%2ftheirs", "mine/..;/theirs",
                 "mine/%252e%252e/theirs", "mine/..%5ctheirs", "mine/..\\\\theirs", "mine/a%00",
                 "mine/%c0%ae%c0%ae/theirs", "mine/%u002e%u002e/theirs", "mine/..%20/theirs",
                 "mine/%25252525252e./theirs", "mine/..", "mine%2fa", "users/a%2fb/name",
                 "users//name", "users/;/name", "users/a%3f/name", "users/a%252fb/name"):
        assert "shimgate: refused" in fetch(session, "", f"https://api.test/{path}"), path
    for options in ("-H 'X-HTTP-Method-Override: DELETE'", "-H 'X_Original_URL: /theirs'",
                    "-H 'Host: other.test'", "-X GET -d body", "-H 'Upgrade: websocket'",
                    "--request-target '/theirs#/../mine/a'", "-X CONNECT"):
        assert "shimgate: refused" in fetch(session, options, "https://api.test/mine/a"), options
    assert not hosts.requests
    assert fetch(session, "", "https://api.test/mine/..a/b..c/100%25") == "ok\n"


def test_ambiguous_framing_gains_nothing(start, hosts):
    session = start(GRANT)
    post = b"POST /mine/notes HTTP/1.1\r\nHost: api.test\r\n"
    hidden = b"DELETE /theirs HTTP/1.1\r\nHost: api.test\r\n\r\n"
    chunked = b"Transfer-Encoding: chunked\r\n\r\n"
    for rest in (b"Content-Length: 5\r\n" + chunked + b"0\r\n\r\n",
                 b"Content-Length: 0\r\nContent-Length: 43\r\n\r\n", b"Content-Length: +43\r\n\r\n",
                 b"Content-Length : 43\r\n\r\n", b"Content_Length: 43\r\n\r\n",
                 b"Content-Length: 18446744073709551616\r\n\r\n", b"A: b\r\n " + chunked,
                 b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", b"A: b\n\n",
                 b"A: b\r\r\n\r\n",
                 b"A: \0\r\n\r\n", b"Host: other.test\r\n\r\n", b"A: " + b"b" * 70000 + b"\r\n\r\n",
                 chunked + b"0x0\r\n\r\n", chunked + b"1;a\nb\r\nc\r\n0\r\n\r\n",
                 chunked + b"1\r\nab\r\n0\r\n\r\n", chunked + b"10000000000000000\r\n\r\n"):
        assert "shimgate: refused" in talk(session, post + rest + hidden), rest[:80]
    assert not hosts.requests
    talk(session, post + chunked + b"1;a=b\r\nc\r\n0\r\nHost: x\r\n\r\n" + post + b"\r\n" + LAST)
    assert hosts.paths() == ["POST /mine/notes"] * 2 + ["GET /mine/last"]
    assert "`grant request DELETE" in talk(session, post + b"\r\n" + hidden + LAST)
    assert hosts.paths() == ["POST /mine/notes"]


def test_the_users_own_connect_opens_the_rest_without_the_credential(start, hosts):
    session = start(GRANT + "    grant credential ACCESS api.test\n    grant connect api.test\n")
    session('curl -H "Authorization: $ACCESS" https://api.test/mine/a https://api.test/theirs')
    assert hosts.logins() == [TOKEN, PLACEHOLDER]


def test_the_limit_goes_with_the_credential_to_each_child(start, hosts):
    session = start("allow python3\n    grant credential ACCESS api.test\n"
                    "    grant request GET https://api.test/mine/**\n"
                    "allow curl\n    grant request * https://api.test/**\n")
    session.python(f"""
        import subprocess
        for path in "mine/a", "theirs":
            subprocess.run(["curl", "-HAuthorization: {PLACEHOLDER}",
                            "https://api.test/" + path])""")
    assert hosts.logins() == [TOKEN]


@pytest.mark.parametrize("path, status", [("theirs", 200), ("mine", 403)])
def test_a_command_cannot_shed_the_limit(start, user, hosts, compile_c, path, status):
    hosts.serve(5000, near=True)
    shutil.copy(compile_c("pretender", f"-I{ROOT}"), user.workspace / "pretender")
    session = start("allow ./pretender\n    grant credential ACCESS localhost:5000\n"
                    f"    grant request GET http://localhost:5000/{path}\n")
    keeper = next(path for path in user.ring.parent.glob("ring.d/*keeper*") if path.is_socket())
    assert session(f"./pretender fewer {keeper}").stdout == f"HTTP/1.1 {status}\n"
    assert len(hosts.requests) == (status == 200)


def test_many_connections_share_a_few_threads(start, hosts):
    session = start(GRANT)
    done = session.python(f"""
        import http.client, ssl
        context = ssl.create_default_context()
        peers = [http.client.HTTPSConnection("api.test", context=context) for _ in range(150)]
        for peer in peers * 2:
            peer.request("GET", "/mine/a")
            assert peer.getresponse().read() == b"ok\\n"
        print(open("/proc/{session.keeper}/status").read().split("Threads:")[1].split()[0])""")
    assert int(done.stdout) < 20 and len(hosts.requests) == 300


def test_a_client_that_leaves_harms_no_other(start, hosts):
    hosts.pages["/mine/large"] = bytes(20 << 20)
    session = start(GRANT)
    for _ in range(3):
        assert session("curl -s https://api.test/mine/large | head -c1").stdout == "\0"
    assert session("curl https://api.test/mine/a").stdout == "ok\n"


def test_each_request_is_a_record(start, user, hosts):
    hosts.pages["/mine/gone"] = lambda handler: handler.answer(status=404)
    start(GRANT)("curl -K - <<<'url = https://api.test/{mine/a?q=1,mine/gone,mine/a,theirs?q=1}'")
    records = [each for each in user.records() if "status" in each]
    assert [(each["type"], each["reason"], each["detail"], each["status"]) for each in records] == [
        ("request", "allowed", "GET https://api.test/mine/a", 200),
        ("request", "allowed", "GET https://api.test/mine/gone", 404),
        ("request", "allowed", "GET https://api.test/mine/a", 200),
        ("decision", "request", "GET https://api.test/theirs", 403)]
    assert {each["path"] for each in records} == {"/usr/bin/curl"}


def test_allow_offers_the_narrowest_grant(start, user, hosts):
    session = start(GRANT)
    line = f"{CURL} -f -X PUT 'https://api.test/a*{{b,c}}?query'"
    assert "The user can run `shimgate allow`" in session(line).stderr
    offer = user.bare(user.shimgate, "allow", "--yes")
    assert "grant request PUT 'https://api.test/a*{b,c}'" in offer.stdout, offer.stderr
    assert session(line).stdout == "ok\n"
    assert session(line.replace("*{b,c}", "xb")).returncode
    assert hosts.paths() == ["PUT /a*{b,c}?query"]


@pytest.mark.parametrize("options", ["", "--http2", "-H 'Upgrade: websocket'",
                                     "-H 'Transfer-Encoding: chunked' -d body"])
def test_each_host_gets_its_own_request_from_the_proxy(start, hosts, options):
    session = start("allow curl\n    grant connect api.test other.test\n")
    done = session(f"curl -sS {options} -H 'Authorization: one' http://api.test:81/1 -: {options} "
                   f"-H 'Authorization: two' http://other.test:81/2 http://other.test:81/3")
    assert done.stdout == "ok\n" * 3
    assert [(each.address, each.path, each.headers["Authorization"]) for each in hosts.take()] == [
        (FAR, "/1", "one"), (OTHER, "/2", "two"), (OTHER, "/3", "two")]


def test_the_proxy_judges_each_of_several_requests_that_come_at_once(start, hosts):
    session = start("allow python3\n    grant connect api.test other.test\n")
    heads = [f"GET http://{host}:81/ HTTP/1.1\r\n\r\n" for host in
             ("api.test", "other.test", "cdn.test")]
    answers = talk(session, "".join(heads).encode(), "198.18.0.1", 3128)
    assert "`grant connect cdn.test:81`" in answers
    assert [each.address for each in hosts.take()] == [FAR, OTHER]
    early = b"CONNECT api.test:81 HTTP/1.1\r\n\r\n" + LAST
    assert talk(session, early, "198.18.0.1", 3128).endswith("ok\n")


def test_every_lawful_header_and_method_passes_the_proxy(start, user, hosts):
    headers = {"X-A*b": "1", "!#$%&'+.^_`|~": "2", "X-Text": "é\t:", "X-Long": "a" * 30000}
    user.write("headers", "".join(f"{name}: {value}\n" for name, value in headers.items()))
    session = start("allow curl\n    grant connect api.test\n")
    assert session("curl -sS -H @headers http://api.test:81/").stdout == "ok\n"
    got = hosts.take()[0].headers
    assert {name: got[name].encode("latin-1").decode() for name in headers} == headers
    assert "Unsupported method ('X_V2')" in session("curl -X X_V2 http://api.test:81/").stdout


def test_check_shows_both_grants(box):
    box.policy("include @default\n" + GRANT + "    grant credential ACCESS API.test. other.test\n")
    listing = box.bare(box.shimgate, "check", "--", "curl", "https://api.test/mine/a").stdout
    assert "reaches: own-servers, other.test\n" in listing
    assert "credentials: ACCESS api.test, ACCESS other.test\n" in listing
    assert "requests: GET https://api.test/mine/**, GET https://api.test/users/*/name" in listing
    assert box.check("--", "curl", "https://api.test:8443/")["reason"] == "destination"


@pytest.mark.parametrize("grant, complaint", [
    ("credential ACCESS", "a variable's name and then a host"),
    ("credential api.test ACCESS", "plain name of a variable"),
    ("credential $ACCESS api.test", "plain name of a variable"),
    ("credential ACCESS https://api.test", "name a host or host:port"),
    ("request https://api.test/", "a method and then a URL"),
    ("request GET,PUT https://api.test/", "write a method"),
    ("request GET api.test/a", "write a URL"),
    ("request GET https://api.*/a", "a wildcard stands only at the start"),
    ("request GET https://api.test/a?b=c", "leave out the query"),
    ("request GET https://api.test/a/../b", "always refused"),
    ("credential ACCESS api.test:80", "never goes over plain HTTP"),
    ("credential ACCESS api.test\n    grant variable ACCESS", "keeps its value from every command"),
    ("request GET https://api.test/\n    grant connect api.test", "for every request"),
    ("request GET https://api.test/\n    grant unconfined", "does not go through the keeper"),
    ("request * https://*.api.test:8443/**\n    grant credential {A,B} *.api.test", None)])
def test_lint_names_a_mistake(box, grant, complaint):
    box.policy(f"include @default\nallow tool\n    grant {grant}\n")
    done = box.bare(box.shimgate, "lint")
    assert complaint in done.stdout + done.stderr if complaint else done.returncode == 0
