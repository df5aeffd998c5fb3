"""Programs of another libc or word size, and what the library asks of glibc."""
import platform
import re
import shutil
import subprocess

import pytest
from box import BUILD

MUSL = f"{platform.machine()}-linux-musl"
CALLS = "execv execvp execle fexecve posix_spawn posix_spawnp system popen wordexp".split()
COMPILERS = {"glibc": ("cc",), "musl": ("musl-gcc",), "static": ("cc", "-static"),
             "32-bit": ("cc", "-m32", f"-idirafter/usr/include/{platform.machine()}-linux-gnu")}


class World:
    """A box whose library lies in a folder of its own, with or without musl's beside it."""

    def __init__(self, box, compile_c):
        self.box, self.compile_c = box, compile_c
        folder = box.root / "lib"
        (folder / MUSL).mkdir(parents=True)
        self.libraries = {"glibc": folder / "libshimgate.so",
                          "musl": folder / MUSL / "libshimgate.so"}
        shutil.copy(BUILD / "libshimgate.so", folder)
        shutil.copy(BUILD / MUSL / "libshimgate.so", folder / MUSL)
        box.shimgate = shutil.copy(box.shimgate, folder)

    def probe(self, kind):
        compiler, *flags = COMPILERS[kind]
        return self.compile_c("abi_probe", *flags, cc=compiler)

    def allow(self, *kinds, also=""):
        self.box.policy("".join(f"allow {self.probe(kind)}\n" for kind in kinds) + also)

    def run(self, agent, call, child, library=None):
        self.box.library = self.libraries[library or agent]
        return self.box.guarded(self.probe(agent), call, self.probe(child), "report", "marker")

    def run_below_static(self, agent, child):
        """abi_probe hands all its further words on, so probes can be chained."""
        self.box.library = self.libraries[agent]
        return self.box.guarded(self.probe(agent), "execv", self.probe("static"),
                                "execv", self.probe(child), "report", "marker")

    def reported(self):
        return self.box.marker.read_text().strip()


@pytest.fixture
def world(box, compile_c):
    return World(box, compile_c)


@pytest.mark.parametrize("call", CALLS)
def test_musl_agent_is_guarded_at_each_call(world, call):
    world.allow()
    assert "shimgate: refused" in world.run("musl", call, "glibc").stderr
    assert not world.box.marker.exists()
    assert world.box.reasons() == ["not-allowed"]

    world.allow("glibc")
    result = world.run("musl", call, "glibc")
    assert (result.returncode, result.stderr) == (0, "")
    assert world.reported() == str(world.libraries["glibc"])
    assert (world.box.workspace / "spawned").exists() == call.startswith("posix_spawn")


@pytest.mark.parametrize("agent", ["glibc", "musl"])
def test_musl_child_gets_the_musl_library(world, agent):
    world.allow("musl")
    assert world.run(agent, "execle", "musl").stderr == ""
    assert world.reported() == str(world.libraries["musl"])
    assert not world.box.decisions()[-1].get("unguarded")


def test_musl_child_is_confined(world):
    world.allow("musl", also="confine writes")
    for folder, is_writable in (world.box.outside, False), (world.box.workspace, True):
        world.box.guarded(world.probe("musl"), "execv", world.probe("musl"), "report", folder / "x",
                          env={"LD_PRELOAD": world.libraries["musl"]})
        assert (folder / "x").exists() == is_writable


@pytest.mark.parametrize("child, abi", [("musl", MUSL), ("32-bit", "i386-linux-gnu")])
def test_child_with_no_library_runs_quietly_and_is_marked(world, child, abi):
    if child == "32-bit" and platform.machine() != "x86_64":
        pytest.skip("needs x86-64")
    world.libraries["musl"].unlink()
    world.allow(child)
    result = world.run("glibc", "execv", child)
    if child == "32-bit" and world.box.bare(world.probe(child), "report", "other").returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    assert (result.returncode, result.stderr, world.reported()) == (0, "", "none")
    record = world.box.decisions()[-1]
    assert record["unguarded"] and record["detail"] == f"no library for {abi}"


@pytest.mark.parametrize("agent, child", [("glibc", "musl"), ("musl", "glibc")])
def test_static_parent_hands_on_the_wrong_library(world, agent, child):
    world.allow("static")
    assert world.run_below_static(agent, child).returncode == 126
    assert not world.box.marker.exists()

    world.allow("static", child)
    result = world.run_below_static(agent, child)
    assert (result.returncode, result.stderr) == (0, "")
    assert world.reported() == str(world.libraries[child])

    world.libraries[child].unlink()
    result = world.run_below_static(agent, child)
    assert (result.returncode, result.stderr, world.reported()) == (0, "", "none")
    assert world.box.decisions()[-1]["unguarded"]


def test_agent_preloaded_with_the_wrong_library(world):
    world.allow()
    assert "shimgate: refused" in world.run("musl", "execv", "glibc", library="glibc").stderr
    world.allow("glibc")
    world.libraries["musl"].rename(world.box.root / "aside")
    result = world.run("musl", "execv", "glibc", library="glibc")
    assert result.returncode == 126 and "uses musl, and no library" in result.stderr
    assert not world.box.marker.exists()

    (world.box.root / "aside").rename(world.libraries["musl"])
    assert world.run("musl", "execv", "glibc", library="glibc").returncode == 0
    assert world.box.marker.exists()


def test_run_picks_the_library_that_suits_the_agent(world):
    world.allow()
    agent = world.probe("musl")
    result = world.box.bare(world.box.shimgate, "run", "--", agent, "report", "marker")
    assert (result.returncode, result.stderr) == (0, "")
    assert world.reported() == str(world.libraries["musl"])


def test_run_with_a_static_agent_and_a_musl_child(world):
    argv = [world.probe("static"), "execv", world.probe("musl"), "report", "marker"]
    world.allow()
    assert "shimgate: refused" in world.box.bare(world.box.shimgate, "run", "--", *argv).stderr
    assert not world.box.marker.exists()
    world.allow("musl")
    result = world.box.bare(world.box.shimgate, "run", "--", *argv)
    assert (result.returncode, result.stderr) == (0, "")
    assert world.reported() == str(world.libraries["musl"])


def test_the_other_library_is_protected(world):
    world.allow()
    world.box.library, target = world.libraries["glibc"], world.libraries["musl"]
    before = target.read_bytes()
    assert world.box.bash(f"echo >> {target}").returncode != 0
    assert target.read_bytes() == before
    assert world.box.bash(f"echo >> {target}.other").returncode == 0


def test_library_needs_nothing_newer_than_glibc_2_28():
    listing = subprocess.check_output(["objdump", "-p", BUILD / "libshimgate.so"], text=True)
    needed = re.findall(r"GLIBC_(\S+)", listing.split("Version References:")[1])
    assert max(tuple(map(int, version.split("."))) for version in needed) <= (2, 28)
    assert re.findall(r"NEEDED\s+(\S+)", listing) == ["libc.so.6"]
