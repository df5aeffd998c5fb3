"""A stand-in agent, and small programs for it to run."""
import fcntl

PYTHON = "/usr/bin/python3"
# Runs its arguments as a child, and exits as a shell would.
AGENT = """
import subprocess, sys
status = subprocess.call(sys.argv[1:])
sys.exit(status if status >= 0 else 128 - status)
"""
CONNECT = {
    "tcp": "import socket; socket.create_connection(('127.0.0.1', {}))",
    "udp": "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))",
}
OWN_SERVER = """
import socket
server = socket.create_server(('127.0.0.1', 0))
socket.create_connection(server.getsockname()).send(b'hello')
print(server.accept()[0].recv(9).decode())
"""
# Leaves an orphan in a session of its own, which ignores SIGTERM and holds a lock.
DAEMON = """
import fcntl, os, signal, time
ready, tell = os.pipe()
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        lock = open('lock', 'w')
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.closerange(0, 3)
        os.write(tell, b'x')
        time.sleep(60)
    os._exit(0)
os.read(ready, 1)
"""


def python(code, *words):
    return [PYTHON, "-I", "-S", "-c", code, *words]


def writing(path):
    return python(f"open({str(path)!r}, 'w')")


def connecting(listener, protocol="tcp"):
    return python(CONNECT[protocol].format(listener.port))


def agent_runs(box, *argv, **options):
    return box.guarded(*python(AGENT, *argv), **options)


def daemon_lives(box):
    with open(box.workspace / "lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def timeouts(box):
    return [record for record in box.records() if record["type"] == "timeout"]
