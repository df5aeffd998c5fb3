"""The keeper's costs. The download comes from a second host of the benchmark's own."""
import http.server
import os
import socket
import sys

from rig import ROOT, SHIMGATE, heading, interleave, row

sys.path.insert(0, str(ROOT / "tests/integration/network"))
from internet import Internet  # noqa: E402

SIZE = 64 << 20
MOST_PACING_RATE = 47  # SO_MAX_PACING_RATE, which Python does not name
AGENT = ["bash", "-c", '"$@"; exit', "agent"]
# Prints the microseconds of one connection, and the keeper's resident KiB early and late.
CONNECT = """
import os, socket, sys, time
def keeper_size():
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            status = open(f"/proc/{pid}/status").read()
        except OSError:
            continue
        if "shimgate-keeper" in status and int(pid) > os.getppid():
            return status.split("VmRSS:")[1].split()[0]
    return 0
def connect(count):
    before = time.perf_counter()
    for _ in range(count):
        with socket.socket() as client:
            client.connect(place)
            server.accept()[0].close()
    return (time.perf_counter() - before) / count * 1e6
server = socket.create_server(("127.0.0.1", 0))
place = server.getsockname()
count = int(sys.argv[1])
connect(count // 10)
early = keeper_size() if count > 1000 else 0
print(connect(count), early, early and keeper_size())
"""


class Download(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/paced":
            self.connection.setsockopt(socket.SOL_SOCKET, MOST_PACING_RATE, 10 ** 9 // 8)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        with open(self.server.file, "rb") as file:
            self.connection.sendfile(file)

    def log_message(self, *_):
        pass


def start_cost(rig):
    closed = rig.guard("include @coding\ninclude @danger\ninclude @agents\nconfine writes network")
    _, ratios = interleave({name: lambda e=env: rig.starts(60, ["/bin/true"], e)[0] for name, env in
                            {"bare": {}, "closed": closed, "default": rig.guard()}.items()})
    heading("what `grant localhost` adds to the start of a command that uses no network")
    row("against a bare start", ratios["default"] - ratios["closed"], 0.05)


def connections(rig):
    def measure(count, env=None, prefix=()):
        argv = [*prefix, *AGENT, "/usr/bin/python3", "-c", CONNECT, count]
        return [float(word) for word in rig.run(argv, env).stdout.split()]

    bare, ratios = interleave({"bare": lambda: measure(500)[0],
                               "with the preload": lambda: measure(500, rig.guard())[0],
                               "under shimgate run":
                               lambda: measure(500, prefix=(SHIMGATE, "run", "--"))[0]}, 11)
    heading(f"added to a loopback connection (bare: {bare:.0f} us)")
    for name, ratio in ratios.items():
        row(name, (ratio - 1) * bare, 200, " us")
    _, early, late = measure(100000, rig.guard())
    heading("the keeper's resident memory")
    row("idle", late, 10240, " KiB")
    row("growth over 100,000 connections", late - early, 0, " KiB")


def download(rig, internet):
    internet.serve(81, Download).file = rig.root / "download"
    (rig.root / "download").write_bytes(os.urandom(SIZE))
    guard = rig.guard("include @default\nallow curl\n    grant connect api.test\n")

    def seconds(path, env):
        return float(rig.run([*AGENT, "curl", "-sSfo", "/dev/null", "-w", "%{time_total}",
                              f"http://api.test:81/{path}"], env).stdout)

    heading("the rate of a granted download")
    for path, name in (("paced", "at 1 Gbit/s"), ("free", "from memory")):
        bare, ratios = interleave({"bare": lambda: seconds(path, {}),
                                   "guarded": lambda: seconds(path, guard)}, 11)
        row(f"{name} (bare: {SIZE * 8 / bare / 1e9:.1f} Gbit/s)", 1 / ratios["guarded"], 0.9,
            at_least=True)


def network(rig):
    if os.geteuid() != 0:
        print("left out the network: making a second host needs root")
        return
    start_cost(rig)
    internet = Internet(rig.root)
    try:
        connections(rig)
        download(rig, internet)
    finally:
        internet.close()
