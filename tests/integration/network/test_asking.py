"""on-miss ask: a destination that is not granted is a question."""
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from internet import FAR

sys.path.append(str(Path(__file__).parents[1] / "approvals"))
from approving import Scene  # noqa: E402

ASK, PAGE = "on-miss ask\napproval-timeout 30\n", "far page\n"
BASES = pytest.mark.parametrize("base", ["include @default\n",
                                         "confine network\nallow {python3,make}\n"])
GET = """
import socket, sys
from concurrent.futures import ThreadPoolExecutor
def get(port):
    with socket.create_connection(("api.test", int(port))) as s:
        s.send(b"GET / HTTP/1.0\\n\\n")
        s.recv(1)
with ThreadPoolExecutor(4) as pool:
    for port in sys.argv[1:]:
        list(pool.map(get, [port] * 8))
"""


@pytest.fixture
def scene(user):
    user.write("get.py", GET)
    user.policy_file = user.home / "policy"
    with Scene(user) as started:
        yield started


@pytest.fixture
def call():
    """call(session, TEXT) does not wait; its `.result()` does."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def destinations(request):
    return [each for link in request["links"] for each in link["destinations"]]


@BASES
def test_a_connection_waits_for_an_answer_that_holds_for_its_process(call, scene, start, internet,
                                                                     base):
    approver, session = scene.approver(), start(ASK, base=base)
    running = call(session, "python3 get.py 80 80 8080")
    request = approver.request()
    assert destinations(request) == ["api.test:80"] and internet.questions == []
    assert request["command"] == request["ancestry"][0]["command"] == "python3 get.py 80 80 8080"
    approver.reply(request, "allow-once")
    assert destinations(approver.answer("deny")) == ["api.test:8080"]
    assert "`grant connect api.test:8080`" in running.result().stderr
    assert len(internet.visits) == 16 and scene.questions() == 2
    running = call(session, "python3 get.py 80")
    approver.answer("deny")
    assert running.result().returncode and len(internet.visits) == 16


@BASES
def test_with_nobody_to_ask_it_is_refused(scene, start, internet, base):
    done = start(ASK, base=base)("python3 get.py 80")
    assert "`grant connect api.test:80`" in done.stderr and scene.questions() == 1
    assert internet.questions == internet.visits == []


def test_the_users_own_service_is_a_question_and_the_sessions_is_not(call, scene, start, internet):
    internet.serve(5432, near=True)
    approver, session = scene.approver(), start(ASK)
    session.serve("python3 -m http.server 3000", 3000)
    assert session("curl -sS localhost:3000").returncode == 0
    running = call(session, "curl -sS localhost:5432")
    assert destinations(approver.answer("allow-once")) == ["localhost:5432"]
    assert running.result().stdout == PAGE and scene.questions() == 1


@BASES
def test_one_request_offers_curl_and_its_destination(call, scene, start, internet, base):
    approver, session = scene.approver(), start(ASK, base=base)
    running = call(session, "curl -sS http://api.test/")
    assert destinations(approver.answer("allow-once")) == ["api.test:80"]
    assert running.result().stdout == PAGE and scene.questions() == 1
    running = call(session, "curl -sSL http://api.test/to/other.test")
    approver.answer("allow-once")
    assert destinations(approver.answer("deny")) == ["other.test:80"]
    assert running.result().returncode and {host for host, _ in internet.visits} == {FAR}


def test_an_approval_covers_no_destination_that_was_not_shown(call, scene, start, internet):
    approver, session = scene.approver(), start(ASK, base="confine network\n")
    running = call(session, 'host=other.test; curl -sS "http://$host/"')
    assert destinations(approver.answer("allow-once")) == []
    assert destinations(approver.answer("deny")) == ["other.test:80"]
    assert running.result().returncode and internet.questions == []


@BASES
@pytest.mark.parametrize("text, is_for_all", [
    ("curl -sS http://api.test/", False), ("python3 get.py 80", True), ("make -s", True)])
def test_allow_always_saves_a_rule_that_works(call, scene, start, user, internet, base, text,
                                              is_for_all):
    user.write("Makefile", "all:\n\tcurl -sS http://api.test/\n")
    approver, session = scene.approver(), start(ASK, base=base)
    running = call(session, text)
    request = approver.answer("allow-always")
    assert "saved" in request["outcome"] and running.result().returncode == 0
    assert request["always"][-1] == (
        "grant-all connect api.test:80\n" if is_for_all else
        "allow curl\n    if-allowed\n    grant connect api.test:80\n")
    approver.stop()
    for each in session, start(base=user.policy_file.read_text()):
        del internet.visits[:]
        assert each(text).returncode == 0 and internet.visits
        assert each("curl -sS http://api.test:8080/").returncode
