"""What the tests of hosts share."""
import errno
import platform
import re
import subprocess

import pytest

IS_X86 = platform.machine() == "x86_64"
EXEC_ROUTES = ["execve", "execv", "execvp", "execvpe", "execl", "execle", "execlp", "fexecve",
               "execveat", "syscall-execve", "syscall-execveat"]
SPAWN_ROUTES = ["posix_spawn", "posix_spawnp", "pidfd_spawn", "pidfd_spawnp",
                *(["old-posix_spawn", "old-posix_spawnp"] if IS_X86 else [])]
SHELL_ROUTES = ["system", "popen", "_IO_popen", "wordexp"]
PYTHON = "/usr/bin/python3"

# So many rules that the compiled policy travels as a file.
PADDING = "".join(f"allow padding{number}\n" for number in range(2000))


def refused_outcome(route):
    """What route_host prints for a refusal. wordexp does not pass an exit status on."""
    return 0 if route == "wordexp" else 126 if route in SHELL_ROUTES else -errno.EACCES


def messages(result):
    return [line for line in result.stderr.splitlines() if line.startswith("shimgate:")
            and not re.search("warning: (nothing will be recorded|no supervisor)", line)]


def assert_refused(box, result, reason="not-allowed"):
    """No marker, one message and one record, which is returned."""
    assert not box.marker.exists()
    assert len(messages(result)) == 1, result.stderr
    refusals = box.refusals()
    assert [record["reason"] for record in refusals] == [reason], refusals
    return refusals[0]


def assert_ran(box, result):
    assert box.marker.exists() and not messages(result), result.stderr
    box.marker.unlink()


def refused_until_allowed(box, run, rules="", rule="allow touch", reason="not-allowed"):
    """`run` must make the marker with `rule` and not without it. Returns the refused result."""
    box.policy(f"{rules}\n{rule}\n")
    assert_ran(box, run())
    box.policy(f"{rules}\n")
    result = run()
    assert_refused(box, result, reason)
    return result


def python(box, code, *words, **options):
    """Runs Python as the agent."""
    imports = "import os, shutil, subprocess, sys\n"
    return box.guarded(PYTHON, "-ISc", imports + code, *words, **options)


def start(box, *argv, **options):
    """Has an agent that is no shell exec the command."""
    return box.guarded("env", *argv, **options)


def in_private_mounts(box, script, *words, **options):
    """Runs an unguarded script as root of a mount namespace. The library is $LIBRARY."""
    unshare = ["unshare", "--map-root-user", "--mount", "--propagation", "private"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    env = {"LIBRARY": box.library, **options.pop("env", {})}
    return box.bare(*unshare, "sh", "-ec", script, "sh", *words, env=env, **options)


def keep_busy(box, compile_c, scenario, rounds, settings=""):
    """Runs busy_host, which must see no wrong outcome and no growth."""
    flags = ["-DABORTING_MALLOC"] if scenario == "no-malloc" else []
    box.policy(f"allow true\nallow $WORKSPACE/no-program\n{settings}")
    box.write("no-program", "text\n", 0o755)
    result = box.guarded(compile_c("busy_host", "-pthread", *flags), scenario, rounds,
                         timeout=60 + rounds)
    assert (result.returncode, result.stdout) == (0, "0 0\n"), result.stderr[-500:]
    assert not box.marker.exists()
