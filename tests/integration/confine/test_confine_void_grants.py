"""A grant works, or the model is told why it does not."""
import shlex

import pytest
from agents import OWN_SERVER, connecting, python
from box import needs_landlock

NOTE = "that it is granted"


@pytest.mark.parametrize("wrapper", ["timeout 60", "env", "sh -c '\"$@\"' sh"])
@pytest.mark.parametrize("folder, works", [("/usr/local/lib", True), ("lib", False)])
def test_a_wrapper_with_a_library_path(box, listener, command, wrapper, folder, works):
    box.policy("include @default\nallow python3\ngrant network\n")
    path = box.workspace / folder
    result = command(box, "/bin/bash", "-c",
                     f"export LD_LIBRARY_PATH={path}; {wrapper} {shlex.join(connecting(listener))}")
    assert listener.was_reached() == works
    assert result.stderr.count(NOTE) == (not works), result.stderr
    assert box.commands()[-1]["grant_void"] != works


def test_a_private_network_beneath_a_program_with_the_real_one(box, command):
    """As for a test that npx or cargo starts."""
    needs_landlock(1)
    box.policy("include @default\ngrant-all loopback\nallow make\ngrant network\n")
    box.write("server.py", OWN_SERVER)
    box.write("Makefile", f"all:\n\t@{python('')[0]} server.py\n")
    result = command(box, "/usr/bin/make")
    works = result.stdout == "hello\n"
    assert result.stderr.count(NOTE) == (not works), result.stderr
    assert box.commands()[-1]["grant_void"] != works
