"""Stand-in agents, which lie where the real ones do and start what a test tells them to."""
import json
import shlex

AGENT = """\
    #!/usr/bin/python3
    import json, os, socket, subprocess, sys
    status = 0
    for step in json.loads(sys.argv[1]):
        try:
            if "write" in step:
                open(step["write"], "w").write(step["text"])
            elif "connect" in step:
                socket.create_connection(("127.0.0.1", step["connect"])).close()
            else:
                environment = {**({} if step.get("empty") else os.environ), **step.get("env", {})}
                status = subprocess.run(step["argv"], env=environment, text=True,
                                        input=step.get("input", "")).returncode
        except PermissionError:
            status = 126
    sys.exit(status)
"""
PLACES = {
    "codex": "@openai/codex/bin/codex.js",
    "claude": "@anthropic-ai/claude-code/cli.js",
    "gemini": "@google/gemini-cli/bundle/gemini.js",
    "opencode": "opencode-ai/bin/opencode",
    "pi": "@scope/pi-coding-agent/dist/cli.js",
    "stranger": "stranger/cli.js",
}


def install(box, name):
    return box.write(box.outside / "node_modules" / PLACES[name], AGENT, 0o755)


def command_line(box, name, *steps):
    """A step is an argv, or a table with `argv` and `env`, `empty` or `input`, with `write`, or
    with a port to `connect` to."""
    tables = [step if isinstance(step, dict) else {"argv": step} for step in steps]
    return [install(box, name), json.dumps(tables, default=str)]


def on_terminal(box, *argv):
    """Runs a command on a terminal that is the user's own. Both its outputs are in `stdout`."""
    script = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
    return box.bare("/usr/bin/python3", "-c", script, *argv)


def wrapped(name, command, before=""):
    """The step by which an agent runs a command of the model's, with its own text `before`."""
    if name == "claude":
        return ["bash", "-c", f"{before}\neval {shlex.quote(command)} </dev/null && true"]
    if name == "gemini":
        return ["bash", "-c", f"{before}\n(\ntrap 'true' EXIT\n{command}\n)\n"]
    inner = f"exec /bin/bash -c {shlex.quote(command)}"
    return {"argv": ["bash", "-c", f"if . ./snapshot.sh; then :; fi 2>&-\n{before}\n{inner}"],
            "env": {"CODEX_THREAD_ID": "1"}}
