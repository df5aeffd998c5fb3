"""Every build of the library and the tools has what a distribution would give it."""
import platform
import re
import subprocess

import pytest
from box import BUILD

MUSL = f"{platform.machine()}-linux-musl/libshimgate.so"
NATIVE = ["libshimgate.so", MUSL, "shimgate", "shimlog", "static/shimgate", "static/shimlog"]
CROSS = [f"aarch64-linux-gnu/{name}" for name in (
    "libshimgate.so", "aarch64-linux-musl/libshimgate.so", "static/shimgate", "static/shimlog")]


def readelf(option, path):
    return subprocess.check_output(["readelf", "-W", option, path], text=True)


@pytest.fixture(params=NATIVE + CROSS)
def built(request):
    if request.param in CROSS and not (BUILD / request.param).exists():
        pytest.skip("there is no cross build")
    return BUILD / request.param


def segments(path):
    """The type, the flags and the sections of each."""
    headers, mapping = readelf("-l", path).split("Section to Segment mapping")
    found = re.findall(r"^  (\w+) +(?:0x\w+ ){5}(...) ", headers, re.MULTILINE)
    sections = re.findall(r"^   \d\d (.*)", mapping, re.MULTILINE)
    assert len(found) == len(sections)
    return [(kind, flags, set(names.split())) for (kind, flags), names in zip(found, sections)]


def test_relocations_are_done_at_load_and_then_read_only(built):
    (protected,) = [names for kind, _, names in segments(built) if kind == "GNU_RELRO"]
    tables = set(re.findall(r"\] (\.got\S*|\.init_array|\.dynamic) ", readelf("-S", built)))
    assert ".got" in tables and tables <= protected
    assert "BIND_NOW" in readelf("-d", built) and "TEXTREL" not in readelf("-d", built)
    assert re.search(r"Type: +DYN", readelf("-h", built))


def test_only_code_is_executable(built):
    code = set(re.findall(r"\] (\S+) +PROGBITS .* AX ", readelf("-S", built)))
    assert [(kind, flags, names - code) for kind, flags, names in segments(built)
            if "E" in flags] == [("LOAD", "R E", set())]
    assert "GNU_STACK" in [kind for kind, _, _ in segments(built)]


def test_our_own_code_has_canaries(built):
    """A static libc brings the symbol along by itself, so the objects are asked."""
    folder = built.parent.parent if built.parent.name == "static" else built.parent
    kind = "library" if built.suffix == ".so" else "tool"
    assert "UND __stack_chk_fail" in readelf("-s", folder / kind / "policy/files/path.o")
    assert "__stack_chk_fail" in readelf("-s", built)


@pytest.mark.parametrize("tool", ["shimgate", "shimlog"])
def test_the_tools_are_fortified(tool):
    assert re.search(r"UND __\w*printf_chk", readelf("--dyn-syms", BUILD / tool))


@pytest.mark.parametrize("name", ["libshimgate.so", CROSS[0]])
def test_musls_loader_can_load_the_glibc_build(name):
    if not (BUILD / name).exists():
        pytest.skip("there is no cross build")
    assert re.findall(r"NEEDED.*\[(.*)\]", readelf("-d", BUILD / name)) == ["libc.so.6"]
