"""An allowed call, failing or not, is the same with the library as without it."""
import platform
import re
import shutil

import pytest
from box import BUILD
from hosting import PADDING

POLICIES = {"plain": "mode full", "confining": "mode full\nconfine writes network",
            "large": "mode full\nconfine writes\n" + PADDING, "audit": "mode audit"}


def rows(output):
    return re.split(r"\n(?! )", output)


@pytest.mark.parametrize("policy", POLICIES)
def test_table_of_calls(each_user, compile_c, policy):
    box, table = each_user, compile_c("call_table", "-pthread", "-w")
    box.policy(POLICIES[policy])
    box.write("script", '#!/bin/sh -e\necho "  $0" "$@"\n', 0o755)
    box.write("plain", 'echo "  $0" "$@"\n', 0o755)
    box.write("locked/script", "#!/bin/sh\n", 0o644)
    box.write("no-interpreter", "#!/absent\n", 0o755)
    box.write("own-interpreter", "#!own-interpreter\n", 0o755)
    (box.workspace / "no-loader").symlink_to(
        compile_c("route_host", "-pthread", "-Wl,--dynamic-linker=/absent"))
    (box.workspace / "loop").symlink_to("loop")
    (box.workspace / "link").symlink_to("script")
    bare, guarded = box.bare(table), box.guarded(table)
    assert bare.returncode == 0 and len(rows(bare.stdout)) > 90
    assert [pair for pair in zip(rows(bare.stdout), rows(guarded.stdout))
            if pair[0] != pair[1]] == []
    assert (guarded.returncode, guarded.stdout, guarded.stderr) == (0, bare.stdout, bare.stderr)
    assert len(box.decisions()) > 60


def test_system_and_popen_under_musl(each_user, compile_c):
    box, table = each_user, compile_c("call_table", "-w", cc="musl-gcc")
    musl = f"{platform.machine()}-linux-musl"
    (box.outside / musl).mkdir()
    shutil.copy(box.library, box.outside)
    box.library = shutil.copy(BUILD / musl / "libshimgate.so", box.outside / musl)
    box.policy("mode full")
    box.write("plain", "")
    bare, guarded = box.bare(table), box.guarded(table)
    assert bare.returncode == 0 and len(rows(bare.stdout)) > 30
    assert [pair for pair in zip(rows(bare.stdout), rows(guarded.stdout))
            if pair[0] != pair[1]] == []
    assert len(box.decisions()) > 15
