"""The example images and the Debian package, in real containers."""
import shutil
import subprocess
import time

import pytest
from box import ROOT
from job import (ALL_FILES, PROBE, REASONS, ROOTS, commands, files_in, package, reasons_in, run,
                 unpack_tarball)

EXAMPLES = ROOT / "examples" / "containers"
AGENT, SHIMGATE = "/usr/local/bin/agent", "/opt/shimgate/bin/shimgate"
JOB = commands(4000)
HARDENED = ["--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--read-only",
            "--tmpfs", "/tmp", "--pids-limit", "256", "--memory", "512m"]
BROKEN_POLICY = "locked\nalow ls\n"


class Engine:
    """podman and buildah with a store of their own, set up to need no daemon."""

    def __init__(self, folder):
        self.folder, self.context = folder, folder / "context"
        self.store = ["--root", folder / "store", "--runroot", folder / "run",
                      "--storage-driver", "vfs"]
        self.podman = ["podman", *self.store, "--tmpdir", folder / "tmp", "--runtime", "runc",
                       "--cgroup-manager", "cgroupfs", "--events-backend", "none"]
        shutil.copytree(EXAMPLES, self.context)
        self.prefix = unpack_tarball(self.context)

    def __call__(self, *argv, **options):
        return run(*self.podman, *argv, **options)

    def build(self, name, base, **options):
        return run("buildah", *self.store, "bud", "--isolation", "chroot", "--pull-never",
                   "-f", f"{name}.Containerfile", "--build-arg", f"BASE=localhost/{base}",
                   "-t", f"{name}-{base}", ".", cwd=self.context, **options)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    engine = Engine(tmp_path_factory.mktemp("engine"))
    root = engine.folder / "debian"
    root.mkdir()
    run("tar", "-C", root, "--exclude=./dev/*", "--exclude=./usr/share/locale",
        "--exclude=./usr/share/doc", "-xf", ROOTS / "debian.tar")
    shutil.copy(ROOT / "tests" / "packaging" / "agent.py", f"{root}{AGENT}")
    shutil.copy(root / "usr/bin/touch", root / "usr/local/bin/unlisted")
    for name, folder in ("debian", root), ("musl", ROOTS / "musl"):
        run("tar", "-C", folder, "-cf", engine.folder / "image.tar", ".")
        engine("import", "--change", "ENV=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
               engine.folder / "image.tar", f"localhost/{name}")
    for name, base in ("entrypoint", "debian"), ("preload", "debian"), ("entrypoint", "musl"):
        engine.build(name, base)
    yield engine
    engine("rm", "--all", "--force", "--time", "0")
    shutil.rmtree(engine.folder, ignore_errors=True)


class Site:
    """A workspace and a log volume, and containers that mount them."""

    def __init__(self, engine, folder):
        self.engine, self.folder = engine, folder
        self.workspace, self.log = folder / "workspace", folder / "log"
        for volume in self.workspace, self.log:
            volume.mkdir()
            shutil.chown(volume, 1000, 1000)

    def flags(self, workspace="rw"):
        log = ["-v", f"{self.log}:/var/log/shimgate"] if self.log else []
        return ["--network", "none", "--pull", "never", "--workdir", "/workspace",
                "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024",
                "-v", f"{self.workspace}:/workspace:{workspace}", *log]

    def run(self, image, *argv, flags=(), workspace="rw"):
        return self.engine("run", "--rm", *self.flags(workspace), *flags, image, *argv, check=False)

    def start(self, image, *argv, flags=()):
        name = self.engine("run", "--detach", *self.flags(), *flags, image, *argv).stdout.strip()
        deadline = time.monotonic() + 60
        while not (self.workspace / "ready").exists():
            assert time.monotonic() < deadline, self.engine("logs", name)
            time.sleep(0.05)
        return name

    def reasons(self):
        """Read from outside the container."""
        shimlog = self.engine.prefix / "bin" / "shimlog"
        return reasons_in(run(shimlog, "--json", "--log", self.log / "ring").stdout)

    def assert_guarded(self, result):
        assert result.stdout.splitlines() == ["exit 0", *["exit 126"] * 3, "not reached"], result
        assert [line.split()[0] for line in result.stderr.splitlines()] == ["shimgate:"] * 3
        assert files_in(self.workspace) == {"allowed"}
        assert self.reasons() == REASONS

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name


@pytest.fixture
def site(engine, tmp_path):
    return Site(engine, tmp_path)


def test_control_with_no_guard(site):
    assert site.run("debian", AGENT, *JOB).stdout.splitlines() == [*["exit 0"] * 4, "reached"]
    assert files_in(site.workspace) == ALL_FILES


@pytest.mark.parametrize("flags", [[], HARDENED], ids=["plain", "hardened"])
@pytest.mark.parametrize("image", ["entrypoint-debian", "preload-debian"])
def test_main_job(site, image, flags):
    site.assert_guarded(site.run(image, AGENT, *JOB, flags=flags))
    assert (site.workspace / "allowed").stat().st_uid == 1000


@pytest.mark.parametrize("image", ["entrypoint-debian", "preload-debian"])
def test_read_only_workspace(site, image):
    (site.workspace / "notes").write_text("text\n")
    result = site.run(image, AGENT, "cat notes", "unlisted /tmp/x", "touch x", flags=HARDENED,
                      workspace="ro")
    assert result.stdout.splitlines()[:4] == ["text", "exit 0", "exit 126", "exit 1"]
    assert site.reasons() == ["not-allowed"]


@pytest.mark.parametrize("image", ["entrypoint-debian", "preload-debian"])
def test_static_program_that_empties_the_environment(site, image):
    """The supervisor catches its exec in one image, and /etc/ld.so.preload in the other."""
    run("cc", "-D_GNU_SOURCE", "-static", PROBE, "-o", site.workspace / "static")
    site.run(image, AGENT, "./static execle /usr/bin/touch -- allowed",
             "./static execle /usr/local/bin/unlisted -- unlisted", flags=HARDENED)
    assert files_in(site.workspace) == {"static", "allowed"}
    assert site.reasons() == ["not-allowed"]


@pytest.mark.parametrize("image", ["entrypoint-debian", "preload-debian"])
def test_nothing_runs_unrecorded(site, image):
    site.log = None
    result = site.run(image, AGENT, "touch allowed", flags=HARDENED)
    assert result.returncode and "/var/log/shimgate/ring" in result.stderr, result
    assert not files_in(site.workspace)
    assert site.run(image, AGENT, "touch allowed").returncode == 0
    assert files_in(site.workspace) == {"allowed"}


def test_entrypoint_on_musl(site):
    policy = site.file("policy", "allow {touch,env}\nlog file /var/log/shimgate/ring\n")
    flags = [*HARDENED, "-v", f"{policy}:/etc/shimgate/policy:ro"]
    for text, status in ("touch allowed", 0), ("env -i /usr/bin/mkfifo unlisted", 126):
        result = site.run("entrypoint-musl", "sh", "-c", text, flags=flags)
        assert result.returncode == status, result
    assert files_in(site.workspace) == {"allowed"} and site.reasons() == ["not-allowed"]


def test_entrypoint_reaps_and_forwards_signals(site):
    script = """if True:
        import os, signal, sys, time
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(42))
        reader, writer = os.pipe()
        if os.fork() == 0:
            if os.fork() == 0:
                os.write(writer, b"%d" % os.getpid())
            os._exit(0)
        os.wait()
        orphan = "/proc/" + os.read(reader, 20).decode()
        while os.path.exists(orphan):
            time.sleep(0.01)
        open("ready", "w").close()
        time.sleep(600)"""
    name = site.start("entrypoint-debian", "python3", "-c", script, flags=HARDENED)
    site.engine("stop", "--time", "60", name)
    assert site.engine("wait", name).stdout.strip() == "42"


def test_locked_policy_holds_whatever_the_environment(site):
    loose = site.file("loose", "mode audit\n")
    flags = ["--unsetenv-all", "-v", f"{loose}:/loose:ro", "-e", "SHIMGATE_POLICY=/loose",
             "-e", "SHIMGATE_LOG=/dev/null"]
    site.assert_guarded(site.run("preload-debian", AGENT, *JOB, flags=flags))


def test_locked_policy_judges_a_first_process_that_is_not_the_agent(site):
    for program, status in ("/usr/local/bin/unlisted", 126), ("/usr/bin/touch", 0):
        result = site.run("preload-debian", program, "x", flags=["--unsetenv-all"])
        assert (result.returncode, (site.workspace / "x").exists()) == (status, status == 0)


def test_way_out_of_a_running_container(site):
    podman, policy = site.engine, "/etc/shimgate/policy"
    name = site.start("preload-debian", AGENT, "touch ready; sleep 600")
    podman("cp", site.file("broken", BROKEN_POLICY), f"{name}:{policy}")
    stopped = podman("exec", "--user", "0", name, "ls", check=False)
    assert stopped.returncode == 126 and f"{policy}:2" in stopped.stderr
    diagnosis = podman("exec", name, SHIMGATE, "check", "-c", "ls", check=False)
    assert diagnosis.returncode == 2 and f"{policy}:2" in diagnosis.stderr
    podman("cp", EXAMPLES / "locked.policy", f"{name}:{policy}")
    assert podman("exec", name, "ls").stdout == "ready\n"


def test_way_out_of_a_broken_image(site):
    broken = ["-v", f"{site.file('broken', BROKEN_POLICY)}:/etc/shimgate/policy:ro"]
    assert site.run("preload-debian", AGENT, *JOB, flags=broken).returncode == 126
    assert not files_in(site.workspace) & ALL_FILES
    unloaded = [*broken, "-v", "/dev/null:/etc/ld.so.preload:ro"]
    assert site.run("preload-debian", "unlisted", "x", flags=unloaded).returncode == 0
    assert (site.workspace / "x").exists()


def test_broken_policy_fails_the_build(engine):
    (engine.context / "locked.policy").write_text(BROKEN_POLICY)
    result = engine.build("preload", "debian", check=False)
    shutil.copy(EXAMPLES / "locked.policy", engine.context)
    assert result.returncode != 0 and "/etc/shimgate/policy:2" in result.stderr


def test_deb_installs_guards_and_goes_cleanly(site):
    script = f"""
        listing() {{ find /usr /etc /opt | grep -v pycache | sort; }}
        listing >/tmp/before
        dpkg -i /shimgate.deb >/dev/null
        SHIMGATE_LOG=/var/log/shimgate/ring shimgate run -- {AGENT} "$@"
        echo "mode audit" >/tmp/audit; export SHIMGATE_POLICY=/tmp/audit
        echo /usr/lib/shimgate/libshimgate.so >/etc/ld.so.preload
        if dpkg --purge shimgate >/dev/null 2>&1; then exit 1; fi
        rm /etc/ld.so.preload
        dpkg --purge shimgate >/dev/null
        listing | diff /tmp/before - | grep -e '^>' -e shim && exit 1
        exit 0"""
    result = site.run("debian", "sh", "-ec", script, "sh", *JOB,
                      flags=["-v", f"{package('*.deb')}:/shimgate.deb:ro"])
    assert result.returncode == 0, result
    site.assert_guarded(result)


def test_archive_unit(site):
    """Its command runs with the capabilities that the unit leaves it."""
    unit = ROOT / "examples" / "systemd" / "shimlog-archive.service"
    shimlog, archive = site.engine.prefix / "bin" / "shimlog", site.folder / "archive"
    text = unit.read_text().replace("ExecStart=shimlog", f"ExecStart={shimlog}")
    verified = run("systemd-analyze", "verify", "--man=no", site.file(unit.name, text))
    assert unit.name not in verified.stderr

    site.assert_guarded(site.run("entrypoint-debian", AGENT, *JOB))
    settings = dict(line.split("=", 1) for line in text.splitlines() if "=" in line)
    capability = settings["CapabilityBoundingSet"].removeprefix("CAP_").lower()
    archive.mkdir()
    with subprocess.Popen(["setpriv", f"--bounding-set=-all,+{capability}", "--no-new-privs",
                           "sh", "-c", f"exec {settings['ExecStart']}"],
                          env={"STATE_DIRECTORY": archive, "RING": site.log / "ring"}) as service:
        deadline, reasons = time.monotonic() + 60, []
        while reasons != REASONS and time.monotonic() < deadline:
            reasons = reasons_in(run(shimlog, "--json", "--log", archive, check=False).stdout)
        service.terminate()
    assert reasons == REASONS
    run(shimlog, "verify", archive)
