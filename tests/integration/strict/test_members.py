"""The keeper alone says who a process is, whatever the process claims."""
import shutil

import pytest
from box import ROOT, status_of, wait_until

SECRET = "made-up-value-0123"
POLICY = "include @default\nwithhold API_TOKEN\n"
SIGNALS = "include @default\nconfine writes network signals\n"
COPY_LIMIT = ("python3 -c 'import resource as r; LOCKS = 10; "
              "r.prlimit({}, LOCKS, r.getrlimit(LOCKS))'")


@pytest.fixture
def pretender(world, compile_c):
    world.box.env["API_TOKEN"] = SECRET
    return shutil.copy(compile_c("pretender", "-static", f"-I{ROOT}"), world.box.workspace)


def socket_of(box):
    return max(box.ring.parent.glob("ring.d/*keeper*"), key=lambda path: path.stat().st_mtime_ns)


@pytest.mark.parametrize("how", ["itself", "sibling"])
@pytest.mark.parametrize("ending", ["", "; :"], ids=["in place", "forked"])
def test_a_confined_command_cannot_declare_itself_free(world, pretender, how, ending):
    for lines, gets_it in ("", False), ("allow ./pretender\ngrant unconfined\n", True):
        run = world.begin(POLICY + lines)
        done = run(f"./pretender {how} {socket_of(world.box)}{ending}")
        assert (SECRET in done.stdout, "a plain shell" in done.stdout) == (gets_it, not gets_it)
        run.agent.communicate("")


def test_a_command_cannot_take_on_another_image(world, pretender):
    assert world.box.bare(pretender, "image", "-").returncode == 0
    assert world.begin(POLICY)("./pretender image -").returncode == 1


def test_a_process_outside_the_session_is_not_served(world, pretender):
    world.begin(POLICY)
    done = world.box.bare(pretender, "itself", socket_of(world.box))
    assert done.stdout == "this process is not of its session\n" * 2


def test_copying_a_limit_does_not_bring_a_process_into_the_session(world):
    run, other = world.begin(SIGNALS), world.outsider("sleep", "60")
    own = int(run("sleep 60 >/dev/null 2>&1 & echo $!").stdout)
    for pid in other.pid, own:
        run(f"{COPY_LIMIT.format(pid)}; /bin/kill {pid}")
    wait_until(lambda: not status_of(own))
    assert other.poll() is None and "signal" in world.box.reasons()


def test_nor_into_reach_of_a_commands_timer(world):
    run = world.begin("include @default\nallow python3\nlimit time 1\n")
    other = world.outsider("sleep", "60")
    done = run(f"{COPY_LIMIT.format(other.pid)}; python3 -c 'import time; time.sleep(60)'")
    assert "time limit" in done.stderr and other.poll() is None


def test_a_daemon_that_forked_twice_can_still_be_signalled(world):
    run = world.begin(SIGNALS)
    daemon = int(run.python("""
        import os, time
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                print(os.getpid(), flush=True)
                os.closerange(0, 3)
                time.sleep(60)
        """).stdout)
    wait_until(lambda: status_of(daemon)[1] == str(run.keeper))
    assert run(f"/bin/kill {daemon}").returncode == 0
    wait_until(lambda: not status_of(daemon))


def test_a_process_whose_ancestors_are_ending_is_still_served(world):
    done = world.begin("include @default\n").python("""
        import os, socket, time
        for _ in range(40):
            ended, end = os.pipe()
            if os.fork() == 0:
                for depth in range(8):
                    if os.fork():
                        time.sleep((8 - depth) * 0.0006)
                        os._exit(0)
                for _ in range(15):
                    socket.socket().close()
                os.write(end, b"served")
                os._exit(0)
            os.close(end)
            os.wait()
            assert os.read(ended, 9) == b"served"
        """)
    assert (done.returncode, done.stderr) == (0, "")
