"""The library finds libc's functions with dlsym, and the host never notices."""
import shutil

import pytest
from hosting import EXEC_ROUTES, assert_ran

ROUTES = [*EXEC_ROUTES, "posix_spawn", "system", "popen", "wordexp"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_waiting_dlerror_message_is_kept(box, compile_c, route):
    box.policy("allow true")
    result = box.guarded(compile_c("loader_host", "-pthread"), "message", route)
    assert result.stdout.startswith("0 /absent.so: cannot open")


@pytest.mark.parametrize("route", ROUTES)
def test_no_hook_waits_for_the_loaders_lock(box, compile_c, route):
    box.policy("allow true")
    stuck = compile_c("loader_host", "-DSTUCK_LIBRARY", "-shared", "-fPIC")
    result = box.guarded(compile_c("loader_host", "-pthread"), "locked", route,
                         env={"STUCK": stuck}, timeout=20)
    assert result.stdout == "0 none\n"


@pytest.mark.parametrize("argv", [["env", "touch", "marker"], ["bash", "-c", "touch marker; :"]])
def test_two_copies_of_the_library_judge_an_exec_once(box, argv):
    both = {"LD_PRELOAD": f"{box.library} {shutil.copy(box.library, box.outside)}"}
    box.policy("allow touch")
    assert_ran(box, box.guarded(*argv, env=both))
    assert [record["argv"][0] for record in box.decisions()].count("touch") == 1
    box.policy("allow true")
    assert box.guarded(*argv, env=both).stderr.count("shimgate: refused") == 1
    assert not box.marker.exists()
