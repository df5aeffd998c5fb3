"""Every destination is logged, whoever turns to it, and `confine agent-network` holds the agent."""
import pytest
from box import wait_until
from internet import FAR, OTHER, Echo

ABIS = pytest.mark.parametrize("abi", ["", "landlock-abi 4\n", "landlock-abi 2\n"],
                               ids=["newest", "4", "2"])
EXCHANGE = """
import socket
for _ in range(3):
    with socket.create_connection(("api.test", 7)) as s:
        s.sendall(bytes(5000))
        s.shutdown(socket.SHUT_WR)
        s.makefile("rb").read()
"""
# Prints the places that it could reach.
VISIT = """
import socket, sys
for host, port in (place.split(":") for place in sys.argv[1:]):
    try:
        with socket.create_connection((host, int(port))) as s:
            s.send(b"GET / HTTP/1.0\\n\\n")
            s.recv(1)
        print(f"{host}:{port}")
    except OSError:
        pass
"""
HELD = "confine writes network agent-network\n"


def of_type(user, kind):
    return [record for record in user.records() if record["type"] == kind]


def totals(user):
    traffic = of_type(user, "traffic")
    return ({record["detail"] for record in traffic}, sum(record["sent"] for record in traffic),
            sum(record["received"] for record in traffic))


@ABIS
@pytest.mark.parametrize("lines", ["grant-all connect api.test\n", "grant-all network\n",
                                   "mode audit\ngrant-all connect api.test\n", None],
                         ids=["connect", "network", "audit", "agent"])
def test_a_destination_is_logged_with_its_bytes(user, internet, route, abi, lines):
    """TCP counts the end of a stream as a byte."""
    internet.serve(7, Echo)
    user.policy(f"include @default\n{abi}{lines or ''}")
    user.write("exchange.py", EXCHANGE)
    agent = ["bash", "-c", "python3 exchange.py; exit"] if lines else ["python3", "exchange.py"]
    assert user.bare(*user.launcher(route), *agent).returncode == 0
    [made] = of_type(user, "connection")
    assert (made["detail"], made["argv"]) == ("api.test:7", ["python3", "exchange.py"])
    is_relayed = route == "unsupervised" and "2" in abi and lines == "grant-all connect api.test\n"
    assert made.get("address") == (None if is_relayed else FAR)
    assert totals(user) == ({"api.test:7"}, 15000, 15003)
    assert {record["pid"] for record in of_type(user, "traffic")} == {made["pid"]}


def test_bytes_are_logged_while_the_session_goes_on(start, user, internet):
    assert start("grant-all connect api.test\n")("curl -sS -x 198.18.0.1:3128 api.test").stdout
    [traffic] = wait_until(lambda: of_type(user, "traffic"))
    assert traffic["call"] == of_type(user, "connection")[0]["call"] and traffic["received"] > 9


def test_a_static_programs_destination_is_logged_by_its_address(user, internet, compile_c):
    user.policy("include @default\n")
    fetch = compile_c("fetch", "-static", "-w", cc="musl-gcc")
    assert "far page" in user.bare(*user.launcher("run"), fetch, "api.test", "80").stdout
    assert [record["detail"] for record in of_type(user, "connection")] == [f"{FAR}:80"]


def visit(user, route, *places, env=None):
    user.write("visit.py", VISIT)
    return user.bare(*user.launcher(route), "python3", "visit.py", *places, env=env).stdout.split()


@ABIS
def test_the_agent_reaches_only_its_model_and_its_grants(user, internet, route, abi):
    internet.serve(5432, near=True)
    places = ["api.test:8080", "cdn.test:80", "api.test:80", "secret.other.test:80",
              "other.test:80", f"{OTHER}:80", "localhost:5432", "evilcdn.test:80"]
    rules = (f"include @default\n{abi}grant-all connect evilcdn.test\n"
             "allow $AGENT\n    if-allowed\n    grant connect cdn.test:80\n")
    model = {"OPENAI_BASE_URL": "http://api.test:8080/v1"}
    user.policy(rules + HELD)
    assert visit(user, route, *places, env=model) == places[:2]
    assert set(internet.questions) == {"api.test", "cdn.test"} and len(internet.visits) == 2
    assert {"other.test:80", f"{OTHER}:80"} <= {record["detail"] for record in user.refusals()}
    for lines in "", HELD + "allow $AGENT\n    if-allowed\n    grant network\n":
        user.policy(rules + lines)
        assert set(places) - set(visit(user, route, *places)) == {"secret.other.test:80"}


def test_a_held_agents_commands_and_own_servers_are_as_before(user, internet, route):
    user.policy(f"include @default\n{HELD}allow curl\n    grant network\n")
    user.write("agent.py", """
        import socket, subprocess
        own = socket.create_server(("127.0.0.1", 3000))
        socket.create_connection(("localhost", 3000))
        subprocess.run(["bash", "-c", "curl -sS other.test; python3 visit.py localhost:3000"])""")
    user.write("visit.py", VISIT)
    done = user.bare(*user.launcher(route), "python3", "agent.py")
    assert (done.returncode, done.stdout) == (0, "far page\n"), done.stderr


def test_a_static_agent_with_its_own_resolver_is_held(user, internet, compile_c):
    user.policy("include @default\n" + HELD)
    fetch = compile_c("fetch", "-static", "-w", cc="musl-gcc")
    for host, is_reached in ("api.test", True), ("other.test", False):
        done = user.bare(*user.launcher("run"), fetch, host, "80",
                         env={"ANTHROPIC_BASE_URL": "http://api.test"})
        assert ("far page" in done.stdout) == is_reached
    assert internet.visits == [(FAR, "/")]


def test_presets_name_a_known_agents_hosts(user, internet, route, compile_c):
    user.policy("include @default\n" + HELD)
    for name, asked in ("claude", {"api.anthropic.com"}), ("stranger", set()):
        agent = user.write(user.outside / name, "", 0o755)
        agent.write_bytes(compile_c("fetch").read_bytes())
        del internet.questions[:]
        for host in "api.anthropic.com", "api.openai.com":
            user.bare(*user.launcher(route), agent, host, "443")
        assert set(internet.questions) == asked


def test_a_base_url_counts_from_the_users_settings_and_not_the_projects(user, internet, route):
    user.policy("include @default\n" + HELD)
    user.write(user.home / ".codex/config.toml", 'base_url = "http://api.test/v1"\n')
    user.write(".codex/config.toml", 'base_url = "http://other.test/v1"\n')
    assert visit(user, route, "api.test:80", "other.test:80") == ["api.test:80"]
    assert visit(user, route, "other.test:80", env={"CODEX_HOME": f"{user.workspace}/.codex"}) == []


def test_allow_offers_the_agent_a_rule_that_works(user, internet, route):
    user.policy("include @default\n" + HELD)
    assert visit(user, route, "other.test:80") == []
    offer = user.bare(user.shimgate, "allow", input="1\n")
    assert "+ allow $AGENT" in offer.stdout and "grant-all" not in offer.stdout
    assert visit(user, route, "other.test:80", "api.test:80") == ["other.test:80"]
