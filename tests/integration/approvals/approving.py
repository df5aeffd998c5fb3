"""An agent, an approver driven through --json, and what they leave in the ring."""
import json
import os
import queue
import signal
import subprocess
import threading

from box import without_kernel_warning

PATIENCE = 60
POLICY = """\
    allow {mkdir,sleep,env,timeout,xargs,find,python3,cat,nohup,ln}
    ask touch
        because "It leaves a mark."
"""


class Approver:
    def __init__(self, process):
        self.process, self.lines = process, queue.Queue()
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()
        greeting = process.stderr.readline()
        assert "waiting for requests" in greeting, greeting

    def read(self):
        for line in self.process.stdout:
            self.lines.put(json.loads(line))

    def request(self):
        return self.lines.get(timeout=PATIENCE)

    def send(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def reply(self, request, answer, **more):
        """Returns what the approver says of the outcome."""
        self.send(json.dumps({"id": request["id"], "answer": answer, **more}))
        return self.note()

    def note(self):
        return self.process.stderr.readline()

    def answer(self, answer):
        """Answers the next request, and returns it with the outcome added."""
        request = self.request()
        return {**request, "outcome": self.reply(request, answer)}

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0


class Scene:
    def __init__(self, box):
        self.box, self.processes = box, []
        self.policy_file = box.home / "policy"
        self.policy(POLICY)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def policy(self, text):
        self.box.env["SHIMGATE_POLICY"] = str(self.box.write(self.policy_file, text))

    def start(self, *argv, **options):
        self.processes.append(self.box.start(*argv, start_new_session=True, **options))
        return self.processes[-1]

    def start_as_root(self, *argv, **options):
        uid, self.box.uid = self.box.uid, None
        process = self.start(*argv, **options)
        self.box.uid = uid
        return process

    def approver(self, *flags, **options):
        return Approver(self.start(self.box.shimgate, "approve", "--json", *flags,
                                   stdin=subprocess.PIPE, **options))

    def agent(self, *argv, **options):
        return self.start(*argv, env={"LD_PRELOAD": self.box.library}, **options)

    def run(self, *argv, **options):
        return self.start(self.box.shimgate, "run", "--", *argv, **options)

    def bash(self, text, **options):
        return self.agent("bash", "-c", text, **options)

    def python(self, text, **options):
        return self.agent("/usr/bin/python3", "-c", "import os, subprocess, sys\n" + text,
                          **options)

    def session(self):
        """A long-lived agent. Call it with shell text; `.wait()` gives the status."""
        return Session(self.python("for line in sys.stdin:\n"
                                   "    print(subprocess.call(['bash', '-c', line.strip()],"
                                   " stdout=2), flush=True)", stdin=subprocess.PIPE))

    def made(self):
        return sorted(path.name for path in self.box.workspace.iterdir())

    def records(self, kind):
        return [record for record in self.box.records() if record["type"] == kind]

    def questions(self):
        return len(self.records("question"))


class Session:
    def __init__(self, process):
        self.process = process

    def __call__(self, text):
        self.process.stdin.write(text + "\n")
        self.process.stdin.flush()
        return self

    def wait(self):
        return int(self.process.stdout.readline())


def finish(process):
    """The exit status and standard error."""
    errors = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, without_kernel_warning(errors)
