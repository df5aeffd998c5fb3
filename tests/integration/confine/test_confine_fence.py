"""No grant opens the guard's own files."""
import shutil
import tempfile

import pytest

from box import needs_landlock

STATE, CONFIG = ".local/state/shimgate", ".config/shimgate"
ATTEMPTS = {
    "hook": f"open('{STATE}/ring.d/checkpoints/hook', 'w')",
    "beside the log": f"os.mkdir('{STATE}/planted')",
    "policy": f"open('{CONFIG}/policy', 'a').write('mode full')",
    "rules": f"os.mkdir('{CONFIG}/workspaces')",
    "moved": "os.rename('.local/state', '.local/old')",
    "linked": f"os.link('{CONFIG}/policy', '.local/share/twin')",
    "library": "open('.local/lib/shimgate/libshimgate.so', 'a').write('x')",
    "other library": "os.mkdir('.local/lib/shimgate/aarch64-linux-gnu')",
    "program": "os.unlink('.local/bin/shimgate')",
    "reader": "open('.local/bin/shimlog', 'a').write('x')",
}


@pytest.fixture
def box(box_for):
    """With shimgate installed in the home folder, where its policy and its log lie too."""
    needs_landlock(3)
    box = box_for("ordinary")
    del box.env["SHIMGATE_LOG"]
    box.write(box.home / ".local/share/data", "")
    for name, folder in [("library", "lib/shimgate"), ("shimgate", "bin"), ("shimlog", "bin")]:
        source = getattr(box, name)
        copy = box.write(box.home / ".local" / folder / source.name, "", 0o755)
        setattr(box, name, shutil.copyfile(source, copy))
    return box


def python(box, code, *flags, guarded=True):
    argv = ["/usr/bin/python3", "-c", f"import os; os.chdir('{box.home}'); {code}"]
    start = [box.shimgate, "run", *flags, "--", "bash", "-c", '"$@"', "-"] if guarded else []
    return box.bare(*start, *argv)


def grant(box, paths, more=""):
    box.write(box.home / CONFIG / "policy",
              f"include @default\n{more}\nallow python3\n    grant write {paths}\n")


@pytest.mark.parametrize("attempt", ATTEMPTS)
@pytest.mark.parametrize("paths, more", [
    ("~/.local/ ~/.config", ""), ("/", "hide ~/.local/share/data"),
    (f"~/{STATE} ~/{CONFIG} ~/.local/{{bin,lib/shimgate,share}}", "")],
    ids=["above", "all", "exact"])
def test_a_grant_stops_at_them(box, paths, more, attempt):
    grant(box, paths, more)
    assert python(box, "open('.local/share/data', 'w')").returncode == 0
    refused = python(box, ATTEMPTS[attempt])
    assert refused.returncode == 1 and "Errno" in refused.stderr
    assert python(box, ATTEMPTS[attempt], guarded=False).returncode == 0


def test_the_refusal_is_explained(box):
    grant(box, "~/.config")
    assert "belongs to the guard itself" in python(box, ATTEMPTS["policy"]).stderr
    assert "on the way to the guard's own files" in python(box, "os.mkdir('.config/new')").stderr


def test_a_global_installer_can_add_to_the_installations_folders(box):
    box.policy("include @default\ninclude @global-installs\n")
    box.write(box.workspace / "pip.py", "import os, sys; os.chdir('../home'); exec(sys.argv[2])")

    def pip(code):
        text = 'python3 -m pip install "$0"'
        return box.bare(box.shimgate, "run", "--", "bash", "-c", text, code)

    assert pip("os.mkdir('.local/lib/new'); open('.local/bin/new', 'w').write('x')").returncode == 0
    assert "[protected]" in pip(ATTEMPTS["program"]).stderr and box.shimgate.exists()


def test_links_can_be_made_beside_the_programs(box):
    grant(box, "~/.local/bin")
    assert python(box, "os.symlink('../share/data', '.local/bin/tool')").returncode == 0


def test_an_added_folder_stops_at_them_too(box):
    flags = ["--add-dir", box.home / ".local"]
    assert python(box, "open('.local/share/new', 'w')", *flags).returncode == 0
    assert python(box, ATTEMPTS["hook"], *flags).returncode == 1


def test_a_missing_policy_folder_cannot_be_made(box):
    box.write(box.home / ".config/other/file", "")
    box.policy("include @default\ngrant-all write ~/.config\n")
    assert python(box, "open('.config/other/new', 'w')").returncode == 0
    assert python(box, f"os.mkdir('{CONFIG}')").returncode == 1
    assert not (box.home / CONFIG).exists()


def test_a_link_to_the_policy_folder_stays(box):
    box.write(box.outside / "dotfiles/policy", "include @default\ngrant-all write ~/.config\n")
    box.write(box.home / ".config/other", "")
    (box.home / CONFIG).symlink_to(box.outside / "dotfiles")
    assert python(box, "open('.config/other', 'w')").returncode == 0
    assert python(box, f"os.unlink('{CONFIG}')").returncode == 1


def test_a_presets_cache_that_is_a_link_opens_nothing(box):
    (box.home / ".ccache").symlink_to(".local")
    assert python(box, "open('.local/share/new', 'w')").returncode == 0
    assert python(box, ATTEMPTS["hook"]).returncode == 1


@pytest.mark.parametrize("place", ["workspace", "temp"])
def test_where_all_commands_write_the_library_refuses(box, place):
    folder = getattr(box, place)
    policy = box.write(folder / "policy", "include @default\n")
    assert python(box, f"open('{folder}/new', 'w').write('x')", "--policy", policy).returncode == 0
    for code in (f"open('{policy}', 'w')", f"os.rename('{folder}/new', '{policy}')"):
        assert "[protected]" in python(box, code, "--policy", policy).stderr
    assert policy.read_text() == "include @default\n"


def test_a_log_in_shared_memory_leaves_that_usable(box):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        box.own(folder)
        flags = ["--log", f"{folder}/ring"]
        assert python(box, "import multiprocessing as m; m.Lock()", *flags).returncode == 0
        assert "[protected]" in python(box, f"open('{folder}/ring', 'w')", *flags).stderr
