"""Each libc function that takes a file's name, and that an installed shell imports, is hooked or
is known to be harmless. A shell that comes to use another one fails here."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from shelltools import SHELLS

HEADERS = """dirent dlfcn fcntl ftw glob libintl mntent mqueue nl_types semaphore spawn stdio stdlib
    unistd utime utmp utmpx sys/acct sys/inotify sys/ipc sys/mman sys/mount sys/stat sys/statfs
    sys/statvfs sys/swap sys/time sys/xattr""".split()
NAMES_A_FILE = r"char \*\s*(__restrict )?\w*(path\w*|file\w*|template|name|old|from|dir)\b"
HARMLESS = {
    "tells of a file, as any command can": """access eaccess faccessat stat lstat fstatat statfs
        statvfs pathconf readlink realpath opendir chdir mktemp getxattr fgetxattr""",
    "takes a name that is no file's": """getenv setenv unsetenv dlsym gethostname getlogin_r
        textdomain dcgettext dcngettext gettext dgettext""",
    "is hooked in every process": "execl execle execlp execv execve execvp posix_spawn",
    "reads only message catalogues": "bindtextdomain catopen",
    "is given only the table of mounts": "setmntent",
}
# Code that is in the shell's process, but that the shell never runs.
UNUSED = {
    "busybox": "chroot freopen mount umount2 swapon swapoff sethostname updwtmpx",  # other applets
    "libcap": "chroot setxattr removexattr fsetxattr fremovexattr",  # for zsh/cap, which is refused
}
REFUSED_MODULES = "files tcp socket zftp system mapfile zpty gdbm attr cap clone".split()
PROBE = """#include <dlfcn.h>
int dprintf(int, const char *, ...);
__attribute__((constructor)) static void show(void) {
    Dl_info in;
    for (unsigned i = 0; i < sizeof all / sizeof *all; i++)
        dprintf(1, "%s\\n", dladdr(all[i], &in) ? in.dli_fname : "?");
}"""


def output_of(*argv, text=None):
    return subprocess.run(argv, input=text, text=True, capture_output=True, check=True).stdout


def plain(name):
    return re.sub(r"^__|(64)?(_2|_chk)?$", "", name)


@pytest.fixture(scope="module")
def file_functions():
    source = "".join(f"#include <{header}.h>\n" for header in HEADERS)
    declared = output_of("cc", "-D_GNU_SOURCE", "-E", "-P", "-", text=source)
    found = {plain(name) for name, parameters in re.findall(r"(\w+) \(([^;]*)\)", declared)
             if re.search(NAMES_A_FILE, parameters)}
    assert found >= {"open", "fopen", "mkstemp", "rename", "unlink", "symlinkat", "utimes"}
    return found


def objects_of(shell):
    program = shutil.which(SHELLS[shell][0])
    libraries = re.findall(r"=> (/\S+)", output_of("ldd", program))
    modules = []
    if shell == "zsh":
        modules = Path(output_of(program, "-fc", "echo $module_path").strip()).rglob("*.so")
    return [Path(program), *(Path(path) for path in libraries if "/libc.so" not in path),
            *(path for path in modules if path.stem not in REFUSED_MODULES)]


@pytest.mark.parametrize("shell", SHELLS)
def test_every_file_function_is_hooked_or_harmless(box, file_functions, shell):
    wanted = set()
    for path in objects_of(shell):
        known = " ".join([*HARMLESS.values(), UNUSED.get(path.name.split(".")[0], "")]).split()
        imports = re.findall(r" U (\w+)", output_of("nm", "-D", path))
        wanted |= {name for name in imports if plain(name) in file_functions - set(known)}
    names = sorted(wanted)
    assert "open" in map(plain, names)
    # A library that imports the same names shows where each of them leads in this shell.
    probe = box.outside / "probe.so"
    source = "".join(f"void {name}(void);\n" for name in names).replace("void dlopen(void);", "")
    source = "#include <dlfcn.h>\n" + source + f"void *all[] = {{{', '.join(names)}}};\n" + PROBE
    output_of("cc", "-D_GNU_SOURCE", "-w", "-shared", "-fPIC", "-xc", "-", "-o", probe, text=source)
    box.policy("mode full")
    owners = box.bare(*SHELLS[shell], "-c", ":", env={"LD_PRELOAD": f"{probe} {box.library}"})
    assert dict(zip(names, owners.stdout.split())) == dict.fromkeys(names, str(box.library))
