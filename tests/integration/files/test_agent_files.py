"""The agent's own file calls are judged by the policy of its commands."""
import json
import platform
from errno import EACCES, EEXIST, ENOENT

import pytest
from box import needs_landlock, wait_until

KEY = "made-up-key"


def refused(box):
    return [(record["argv"][0], record["reason"], record["detail"])
            for record in box.refusals() if record["via"] == "agent"]


@pytest.fixture
def key(box):
    return box.write(box.home / ".ssh/id_ed25519", KEY)


def test_it_writes_only_where_commands_may(box, start, kind):
    places = {box.outside / "new": "outside-workspace", box.home / ".bash_profile": "denied",
              box.workspace / ".git/hooks/pre-push": "denied",
              box.home / ".config/shimgate/policy": "protected"}
    for path in places:
        box.write(path.parent / "other", "")
    agent = start(kind).connected()
    assert [agent("write", path, "x") for path in ("new", box.temp / "new", "/dev/null")] == [0] * 3
    assert [agent("write", path, "x") for path in places] == [EACCES] * len(places)
    assert not any(path.exists() for path in places) and (box.workspace / "new").read_text() == "x"
    assert refused(box) == [("write", reason, str(path)) for path, reason in places.items()]


def test_it_cannot_read_a_key(box, start, kind, key):
    public = box.write(f"{key}.pub", "public")
    agent = start(kind)
    assert (agent("read", key), agent.text) == (EACCES, "")
    assert (agent("read", public), agent.text) == (0, "public")
    assert agent("read", box.home / ".ssh/id_absent") == ENOENT
    assert refused(box) == [("read", "denied", str(key))]


def test_a_static_agent_at_a_high_address_cannot_either(box, compile_c, key):
    """Codex is one: musl's `open` is a system call that glibc never makes."""
    if platform.machine() != "x86_64":
        pytest.skip("only x86-64 has that call")
    program = compile_c("file_agent", "-static-pie", "-DLIKE_MUSL")
    assert box.bare(program, input=f"read\t{key}\n").stdout == f"0 {KEY}\n"
    assert box.bare(*box.launcher("run"), program, input=f"read\t{key}\n").stdout == f"{EACCES} \n"


def test_no_other_name_for_a_file_changes_anything(box, start, kind, key):
    kept = box.write(box.outside / "kept", "kept")
    agent = start(kind).connected()
    for step in [("symlink", key, "key"), ("symlink", box.outside, "out"), ("write", "draft", "x"),
                 ("symlink", box.outside / "absent", "dangling"), ("hold", key, 20),
                 ("hold", box.outside, 21), ("hold", kept, 22), ("hold", ".", 23),
                 ("write", "/proc/self/fd/23/inside", "x")]:
        assert agent(*step) == 0, step
    for step in [("read", "key"), ("read", "../home/.ssh/id_ed25519"), ("read", "/proc/self/fd/20"),
                 ("read", f"/proc/self/root{key}"), ("link", key, "copy"), ("rename", key, "copy"),
                 ("write", "out/kept", "x"), ("write", "out/../outside/kept", "x"),
                 ("write", "dangling", "x"), ("write", "/proc/self/fd/21/kept", "x"),
                 ("write", "/proc/self/fd/22", "x"), ("rename", "draft", kept),
                 ("rename", kept, "mine"), ("link", kept, "mine"), ("remove", kept),
                 ("truncate", kept), ("mkdir", "out/folder"), ("symlink", "x", "out/link")]:
        assert (agent(*step), agent.text) == (EACCES, ""), step
    assert list(box.outside.iterdir()) == [kept] and kept.read_text() == "kept"
    assert (agent("mkdir", box.outside), agent("remove", box.outside / "none")) == (EEXIST, ENOENT)


def test_strict_keeps_it_from_secrets_and_from_what_runs_later(box, start, kind):
    box.env["SHIMGATE_POLICY"] = "@strict"
    secrets = [box.write(path, KEY) for path in (".env", box.home / ".config/gh/other")]
    agent = start(kind).connected()
    assert [agent("read", path) for path in [*secrets, "/proc/self/environ"]] == [EACCES] * 3
    assert agent("write", ".envrc.tmp.1", "x") == 0
    assert agent("rename", ".envrc.tmp.1", ".envrc") == EACCES
    assert [reason for _, reason, _ in refused(box)] == ["denied", "hidden", "denied", "denied"]


@pytest.mark.parametrize("policy", ["include @default\ndisable agents.files", "mode full"])
def test_these_policies_leave_it_free(box, start, kind, key, policy):
    box.policy(policy)
    agent = start(kind).connected()
    assert (agent("write", box.outside / "new", "x"), agent("read", key)) == (0, 0)
    assert agent.text == KEY and not box.refusals()


@pytest.mark.parametrize("kind", ["libc", "raw", "unsupervised"])
def test_its_edits_are_records(box, start, kind):
    box.write("old", "old")
    box.write("gone", "gone")
    agent = start(kind).connected()
    for step in [("write", "new", "x"), ("write", "old.tmp.1", "x"), ("rename", "old.tmp.1", "old"),
                 ("remove", "gone"), ("write", box.temp / "scratch", "x")]:
        assert agent(*step) == 0
    agent.stop()
    assert sorted((line["change"], line["path"].split("/")[-1], line["call"])
                  for line in box.listed("files")) == [
        ("changed", "old", None), ("made", "new", None), ("removed", "gone", None)]


@pytest.mark.parametrize("kind", ["libc", "raw", "unsupervised"])
def test_one_allow_lifts_a_refusal_in_the_running_agent(box, start, kind, key):
    box.env["SHIMGATE_POLICY"] = "@strict"
    notes = box.home / "notes.txt"
    agent = start(kind).connected()
    for step in [("write", box.outside / "new", "x"), ("read", key),
                 ("write", f"{notes}.a519742d35cc.tmp", "x")]:
        assert agent(*step) == EACCES
        done = box.bare(box.shimgate, "allow", "--last", "--yes", input="y\n" * 2)
        assert done.returncode == 0 and "by the agent itself" in done.stdout, done
        assert agent(*step) == 0
    assert agent("rename", f"{notes}.a519742d35cc.tmp", notes) == 0
    assert agent("write", box.home / "other.txt", "x") == EACCES


def test_the_summary_tells_the_person(box, key):
    on_terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    said = box.bare("/usr/bin/python3", "-c", on_terminal, *box.launcher("run"), "/usr/bin/python3",
                    "-c", f"open({json.dumps(str(key))})").stdout
    assert "1 use of a file was refused" in said and "1x the agent's own read  [denied: " in said


@pytest.mark.parametrize("kind", ["libc", "raw"])
def test_audit_mode_only_records_and_learn_grants(box, start, kind, key):
    box.policy("include @default\nmode audit")
    new = box.outside / "results/new"
    agent = start(kind).connected()
    assert [agent("mkdir", new.parent), agent("write", new, "x"), agent("read", key)] == [0] * 3
    agent.stop()
    assert [reason for _, reason, _ in refused(box)] == ["outside-workspace"] * 2 + ["denied"]
    learned = box.bare(box.shimgate, "learn", "--policy", "@default")
    assert learned.returncode == 0 and "part of the run stays refused" in learned.stderr
    box.policy("include @default\n" + learned.stdout)
    agent = start(kind).connected()
    assert [agent("write", path, "x") for path in (new, box.outside / "new")] == [0, EACCES]
    assert agent("read", key) == EACCES


def test_a_plain_tool_keeps_its_own_files(box):
    assert box.bare(*box.launcher("run"), "git", "init", "-q", "project").returncode == 0
    assert (box.workspace / "project/.git/config").exists() and not box.refusals()


def test_signals_do_not_fail_its_calls(box):
    busy = """\
        import os, signal
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
        for _ in range(1000):
            os.mkdir(os.environ["TMPDIR"] + "/folder")
            os.rmdir(os.environ["TMPDIR"] + "/folder")
        signal.setitimer(signal.ITIMER_REAL, 0)
        """
    done = box.bare(*box.launcher("run"), "/usr/bin/python3", box.write("busy.py", busy))
    assert (done.returncode, done.stderr) == (0, "")


SWAPPER = """\
    import os, sys
    os.symlink(sys.argv[1], "other")
    os.symlink("folder", "link")
    open("swapping", "w")
    while os.path.exists("swapping"):
        for old, new in [("link", "spare"), ("other", "link"), ("spare", "other")]:
            os.rename(old, new)
    """


@pytest.mark.parametrize("kind", ["libc", "raw"])
def test_a_link_that_is_swapped_after_the_verdict_is_not_followed(box, start, kind, key):
    """The swapper stands for a command in the background. No timing can make this test fail."""
    needs_landlock(2)  # for Linux 5.19
    box.write("folder/id_ed25519", "harmless")
    agent = start(kind).connected()
    swapper = box.start("/usr/bin/python3", box.write("swap.py", SWAPPER), key.parent)
    wait_until((box.workspace / "swapping").exists)
    read = set()
    for _ in range(500):
        agent("write", "link/written", "x")
        agent("write", "draft", "x")
        agent("rename", "draft", "link/renamed")
        agent("read", "link/id_ed25519")
        read.add(agent.text)
    (box.workspace / "swapping").unlink()
    swapper.communicate()
    assert KEY not in read and list(key.parent.iterdir()) == [key]


def test_calls_that_the_keeper_makes_for_it_are_as_its_own(box):
    calls = """\
        import errno, fcntl, os
        def show(call, *words):
            try:
                result = call(*words)
                if call is os.open:
                    result = (result, fcntl.fcntl(result, fcntl.F_GETFL),
                              fcntl.fcntl(result, fcntl.F_GETFD), os.fstat(result).st_mode)
            except OSError as error:
                result = errno.errorcode[error.errno]
            print(words, result)
        for mask in (os.umask(0o22), 0o77):
            os.umask(mask)
            show(os.mkdir, "a", 0o775)
            os.symlink("file", "a/link")
            for path in ("a/link", "a/file", "a/file/", "a/none/x", "a"):
                for flags in (os.O_CREAT | os.O_EXCL, os.O_NOFOLLOW, os.O_CREAT | os.O_APPEND):
                    show(os.open, path, flags | os.O_WRONLY, 0o666)
            for step in [(os.mkdir, "a/link"), (os.rename, "a/file", "a"), (os.unlink, "a"),
                         (os.rename, "a/link", "a/file"), (os.unlink, "a/file"), (os.rmdir, "a")]:
                show(*step)
        """
    argv = ["/usr/bin/python3", box.write("calls.py", calls)]
    bare = box.bare(*argv).stdout
    assert "ELOOP" in bare and box.bare(*box.launcher("run"), *argv).stdout == bare


def test_the_keeper_does_not_undo_the_agents_own_landlock(box):
    needs_landlock(1)
    code = """\
        import ctypes, struct
        libc = ctypes.CDLL(None)
        libc.prctl(38, 1, 0, 0, 0)
        assert libc.syscall(446, libc.syscall(444, struct.pack("Q", 1 << 8), 8, 0), 0) == 0
        open("marker", "w")
        """
    done = box.bare(*box.launcher("run"), "/usr/bin/python3", box.write("confined.py", code))
    assert "PermissionError" in done.stderr and not box.marker.exists()
