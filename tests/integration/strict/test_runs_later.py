"""@strict: files that run later, outside the guard."""
import os
import pty
import select
import shutil

import pytest

DEFAULT, STRICT = "include @default\n", "include @strict\n"
FILES = [".git/hooks/pre-commit", ".git/config", ".envrc", ".mcp.json", ".vscode/tasks.json",
         ".claude/settings.json", ".codex/config.toml"]
PYTHON = "P={} python3 -c 'import os; p = os.environ[\"P\"]; %s'"
WAYS = ["echo planted >> {}", "cp plant {}", PYTHON % 'open(p, "a").write("planted")',
        PYTHON % 'os.link("plant", "copy"); os.replace("copy", p)',
        PYTHON % 'os.symlink(p, "alias"); open("alias", "w").write("planted")',
        "P={} node -e 'fs.promises.writeFile(process.env.P, \"planted\")'"]


@pytest.fixture
def repository(world):
    box = world.box
    box.write(box.home / ".gitconfig", "[user]\nname = A\nemail = a@example.invalid\n")
    box.write("plant", "planted\n")
    for folder in (".vscode", ".claude", ".codex"):
        box.write(f"{folder}/keep", "")
    box.bare("sh", "-ec", "git init -qb main; git add .; git commit -qm first", check=True)
    return box


def planted(box, run, name, way):
    path = box.workspace / name
    run(way.format(name))
    found = path.exists() and "planted" in path.read_text()
    for left in ("copy", "alias", *([name] if found else [])):
        (box.workspace / left).unlink(missing_ok=True)
    return found


def test_shells_and_dynamic_programs_are_refused(world, repository):
    tries = [(name, way) for name in FILES for way in (WAYS if name == FILES[0] else WAYS[:3])]
    run = world.begin(STRICT)
    assert [each for each in tries if planted(repository, run, *each)] == []
    assert "strict.runs-later" in run(WAYS[2].format(".envrc")).stderr
    run = world.begin("mode full\n")
    assert [each for each in tries if not planted(repository, run, *each)] == []


def test_gits_own_work_goes_on(world, repository):
    repository.write(".envrc", "export A=1\n")
    done = world.begin(STRICT)(
        "set -e; git switch -qc topic; git add .; git commit -qm envrc; git switch -q main; "
        "test ! -e .envrc; git merge -q topic; git config user.name B; git remote add o ../o; "
        "git branch -u main topic; git init -q; git gc -q; cat .envrc")
    assert done.stdout.endswith("export A=1\n") and repository.refusals() == []


def changes(box):
    return sorted((*record["argv"][:1], record["detail"]) for record in box.records()
                  if record["type"] == "change")


def test_what_changes_them_all_the_same_is_reported_at_the_end(world, repository, compile_c):
    box = repository
    shutil.copy(compile_c("outreach", "-static"), box.workspace)
    box.write(".envrc", "")
    box.write(".mcp.json", "{}")
    quiet = world.begin(STRICT)
    quiet("git status; touch .git/HEAD")
    assert "warning" not in quiet.agent.communicate("")[1]
    assert changes(box) == []
    run = world.begin(STRICT)
    assert run("./outreach write .git/hooks/pre-push && ./outreach write .envrc").returncode == 0
    assert ".git/hooks/pre-push was made" in run.agent.communicate("")[1]
    assert changes(box) == [("changed", f"{box.workspace}/.envrc"),
                            ("made", f"{box.workspace}/.git/hooks/pre-push")]


def test_the_terminal_is_told(world, repository):
    box = repository
    box.policy(STRICT + "\ndisable agents.files")
    ours, theirs = pty.openpty()
    box.own(os.ttyname(theirs))
    box.start(*box.launcher(world.route), "python3", "-c", "open('.mcp.json', 'w')",
              stderr=theirs).communicate()
    shown = b""
    while b".mcp.json was" not in shown and select.select([ours], [], [], 10)[0]:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b".mcp.json was" in shown
