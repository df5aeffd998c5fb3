"""What opening TLS costs, with a credential in each request, beside sandbox-runtime."""
import json
import os
import statistics
from pathlib import Path

from network import AGENT, SIZE, Internet
from rig import heading, interleave, row
from secure import TOKEN, Authority, Hosts

POLICY = """include @default
allow curl
    grant credential ACCESS api.test
    grant request * https://api.test/**
"""
SETTINGS = {"network": {"allowedDomains": ["api.test"], "deniedDomains": [], "tlsTerminate": {}},
            "credentials": {"envVars": [{"name": "ACCESS", "mode": "mask"}]},
            "filesystem": {"allowWrite": ["."], "denyWrite": [], "denyRead": []}}
# curl parses its file of certificates for each connection, so each way gets only the first two.
FETCH = """sed '/END CERT/{x;/./{x;q};x;h}' "$SSL_CERT_FILE" >trusted.pem
export CURL_CA_BUNDLE=trusted.pem
curl -sSf -H "Authorization: $ACCESS" -w '%{stderr}%{time_total}\\n' "$@" \\
    2>&1 >/dev/null
"""


def ways_to_run(rig):
    ways = {"bare": ({}, AGENT), "shimgate": (rig.guard(POLICY), AGENT)}
    folder = Path(os.environ.get("AGENTS_DIR", "/opt/shimgate-agents"))
    program = folder / "srt/node_modules/.bin/srt"
    if program.exists():
        ways["sandbox-runtime"] = ({"PATH": f"{folder}/node22/bin:{rig.env['PATH']}"},
                                   [program, "--settings", rig.file(json.dumps(SETTINGS)), "--"])
    else:
        print("left out sandbox-runtime: make test-agents installs it")
    return ways


def measure(rig, hosts):
    ways, script = ways_to_run(rig), rig.file(FETCH)

    def compare(rounds, *words):
        """The bare seconds of one transfer, and each way's ratio to that."""
        def seconds(env, prefix):
            output = rig.run([*prefix, "bash", script, *words], env).stdout
            assert set(hosts.logins()) == {TOKEN}
            return statistics.median(map(float, output.split()))
        return interleave({name: lambda way=way: seconds(*way) for name, way in ways.items()},
                          rounds)

    for name, words in (("on a kept connection", []),
                        ("on a new connection", ["-H", "Connection: close"])):
        bare, ratios = compare(5, *words, "https://api.test/[1-60]")
        added = {way: (ratio - 1) * bare * 1e6 for way, ratio in ratios.items()}
        heading(f"added to a request {name} (bare: {bare * 1e6:.0f} us)")
        peer = added.get("sandbox-runtime")
        row("shimgate", added["shimgate"], peer and peer / 2, " us")
        if peer:
            row("sandbox-runtime", peer, unit=" us")
    hosts.pages["/large"] = os.urandom(SIZE)
    (rig.workspace / "large").write_bytes(hosts.pages["/large"])
    for name, words in (("download", ["https://api.test/large"]),
                        ("upload", ["-T", "large", "https://api.test/"])):
        bare, ratios = compare(3, *words)
        heading(f"the rate of one {name} in Mbit/s (bare: {SIZE * 8 / bare / 1e6:.0f})")
        for way, ratio in ratios.items():
            row(way, SIZE * 8 / bare / ratio / 1e6, 1000 if way == "shimgate" else None, "",
                at_least=True)


def tls(rig):
    if os.geteuid() != 0:
        print("left out TLS: making a second host needs root")
        return
    authority, internet = Authority(rig.root), Internet(rig.root)
    rig.env.update(ACCESS=TOKEN, SSL_CERT_FILE=authority.file, NODE_EXTRA_CA_CERTS=authority.file)
    try:
        measure(rig, Hosts(internet, authority, authority.file))
    finally:
        internet.close()
