"""The tarball and `make install`, away from the checkout; and lintian."""
import os
import re
import shutil

from box import BUILD, ROOT
from job import (ALL_FILES, REASONS, commands, files_in, package, reasons_in, run, unpack_tarball)


def assert_main_job(box, listener, prefix):
    tools = box.root / "tools"
    tools.mkdir()
    shutil.copy("/usr/bin/touch", tools / "unlisted")
    box.env["PATH"] = f"{prefix}/bin:{tools}:{box.env['PATH']}"
    job = commands(listener.port)
    statuses = [box.bare("shimgate", "run", "--", "bash", "-c", text).returncode for text in job]
    assert statuses == [0, 126, 126, 126]
    assert files_in(box.workspace) == {"allowed"} and not listener.was_reached()
    assert reasons_in(box.bare("shimlog", "--json").stdout) == REASONS
    assert str(prefix) in box.bare("shimgate", "run", "--", "cat", "/proc/self/maps").stdout

    for text in job:
        box.bare("bash", "-c", text)
    assert files_in(box.workspace) == ALL_FILES and listener.was_reached()


def test_tarball(box, listener):
    assert_main_job(box, listener, unpack_tarball(box.root / "anywhere"))


def test_tarball_has_the_terms_of_all_that_is_linked(tmp_path):
    docs = unpack_tarball(tmp_path) / "share/doc/shimgate"
    assert "Copyright (c) 2026 the shimgate authors" in (docs / "LICENSE").read_text()
    maps = "".join(path.read_text() for path in (BUILD / "static").glob("*.map"))
    linked = {os.path.realpath(path) for path in re.findall(r"^(/usr/\S+\.a)\(", maps, re.M)}
    assert len(linked) >= 4
    for file in *linked, "/usr/include/uthash.h":
        name = run("dpkg", "-S", file).stdout.partition(":")[0]
        assert f"`{os.path.basename(file)}`" in (docs / "notices.md").read_text()
        assert "Copyright" in (docs / "notices" / name).read_text()
        assert re.search(rf"^{name} \d", (docs / "notices/versions").read_text(), re.M)
    assert "LESSER GENERAL PUBLIC LICENSE" in (docs / "notices/LGPL-2.1").read_text()


def test_deb_has_the_licence_and_the_notice_of_uthash(tmp_path):
    run("dpkg-deb", "--extract", package("*.deb"), tmp_path)
    terms = (tmp_path / "usr/share/doc/shimgate/copyright").read_text()
    assert terms.startswith((ROOT / "LICENSE").read_text())
    assert "Troy D. Hanson" in terms and terms.endswith("POSSIBILITY OF SUCH DAMAGE.\n")


def test_install_from_a_clone_then_move_the_prefix(box, listener):
    clone, stage, prefix = box.root / "clone", box.root / "stage", box.root / "moved"
    make = ["make", "-C", clone, f"-j{os.cpu_count()}", "CFLAGS=-O0", "PREFIX=/opt/guard"]
    run("git", "clone", "-q", f"file://{ROOT}", clone)
    run(*make, "install", f"DESTDIR={stage}")
    shutil.copytree(stage / "opt/guard", prefix)
    run(*make, "uninstall", f"DESTDIR={stage}")
    assert not [path for path in stage.rglob("*") if path.is_file() or "shim" in path.name]
    shutil.rmtree(clone)
    assert (prefix / "share/man/man5/shimgate-policy.5").exists()
    assert_main_job(box, listener, prefix)


def test_lintian_finds_no_error():
    result = run("lintian", "--allow-root", "--fail-on", "error", package("*.deb"), check=False)
    assert result.returncode == 0, result.stdout
