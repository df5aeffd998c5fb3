"""What shimgate undo shows and restores, in files and in repositories."""
import re

import pytest
from undoing import GIT, finish, last_call, listed, restore, shell, state, text_of, undo


def in_format(box, kind):
    """Makes the project's repository again, in one of git's newer formats."""
    option = {"sha256": "--object-format=sha256", "reftable": "--ref-format=reftable"}.get(kind)
    if option and box.bare("git", "init", "-q", option, box.temp / "trial").returncode:
        pytest.skip(f"this git has no {kind}")
    if option:
        shell(box, f"rm -rf .git; git init -qb main {option}; echo old >src/main.c;"
                   "git add src .gitignore; git commit -qm First; echo edited >src/main.c")


def test_it_shows_asks_and_waits_for_a_yes(project, start):
    session = start()
    session("git reset -q --hard")
    session("git clean -qf")
    lost = state(project.workspace)
    for answer in ("n\n", "\n", ""):
        done = undo(project, "2", input=answer)
        assert done.returncode == 1 and "Nothing was restored" in done.stdout
        assert "overwrite src/main.c" in done.stdout and "recreate  notes.txt" in done.stdout
    assert undo(project, "--list", "2").returncode == 0
    assert state(project.workspace) == lost and list(listed(project)) == [3, 2, 1]
    assert undo(project, "2", input="y\r\n").returncode == 0
    assert text_of(project, "src/main.c") == "edited\n"


def test_the_list_says_what_each_step_did(project, start):
    session = start()
    session("rm notes.txt; touch a")
    session("echo >src/main.c")
    lines = [line.split(None, 3)[3] if line[0] != " " else line.strip()
             for line in undo(project, "--list").stdout.splitlines() if "Call: " not in line]
    assert lines == ["echo >src/main.c", "Changed: src/main.c",
                     "rm notes.txt; touch a", "Removed: notes.txt", "Made: a",
                     "(session start)", "Changed since: notes.txt, src/main.c", "Made since: a"]


def test_it_passes_over_steps_that_destroyed_nothing(project, start):
    session = start()
    session("mkdir __pycache__; printf '\\0a' >__pycache__/a.pyc")
    for command in ("echo broken >notes.txt", "echo a >made", f"git add -A; {GIT} commit -qm All",
                    "printf '\\0b' >__pycache__/a.pyc", "echo a >scratch; rm scratch"):
        assert session(command).returncode == 0
    restore(project)
    assert text_of(project, "notes.txt") == "new\n" and text_of(project, "made") == "a\n"


def test_one_call_is_taken_back_and_later_work_is_left(project, start):
    session = start()
    session("echo a >notes.txt; echo a >src/main.c; rm .env; echo a >made; echo a >grown")
    call = last_call(project)
    session("echo b >src/main.c; echo b >grown; echo b >.gitignore")
    done = undo(project, "--yes", "--exact", "--call", call[:6].upper())
    assert done.returncode == 1 and "not whole" in done.stderr
    assert re.findall(r"leave +(\S+), which has changed", done.stdout) == ["grown", "src/main.c"]
    assert {name: content for name, (_, content) in state(project.workspace).items()} == {
        "notes.txt": b"new\n", ".env": b"KEY=1\n", "src": None, "src/main.c": b"b\n",
        "grown": b"b\n", ".gitignore": b"b\n"}


def test_exact_removes_what_was_made_after_saving_it(project, start):
    before = state(project.workspace)
    start()("rm -r src; echo a >src; mkdir -p a/b; echo a >a/b/c; chmod 500 a/b; git init -q a")
    after = state(project.workspace)
    restore(project, "--exact")
    assert state(project.workspace) == before
    restore(project, "--exact")
    assert state(project.workspace) == after


def test_a_file_that_was_deleted_between_sessions_comes_back_by_name(project, start):
    session = start()
    session("echo later >notes.txt")
    finish(session)
    shell(project, "rm notes.txt")
    restore(project, "notes.txt")
    assert text_of(project, "notes.txt") == "later\n"


def test_newer_work_stays_and_an_undo_can_be_undone(project, start):
    start()("git reset --hard; echo newer >src/main.c.new; echo newer >>src/main.c")
    restore(project)
    assert text_of(project, "src/main.c") == "edited\n"
    assert text_of(project, "src/main.c.new") == "newer\n"
    assert listed(project)[3] == "shimgate undo 2"
    restore(project)
    assert text_of(project, "src/main.c") == "old\nnewer\n"


def test_paths_choose_files_and_the_checkpoint(project, start):
    session = start()
    for command in ("echo later >>src/main.c", "rm -r src notes.txt", "rm .env; mkdir sub"):
        session(command)
    done = undo(project, "--yes", "../src/main.c", cwd=project.workspace / "sub")
    assert done.returncode == 0, done.stderr
    assert set(state(project.workspace)) == {".gitignore", "sub", "src", "src/main.c"}
    assert text_of(project, "src/main.c") == "edited\nlater\n"


def test_a_loop_is_undone_at_once(project, start):
    before = state(project.workspace)
    start()("for f in notes.txt .env src/main.c; do echo >$f; rm $f; done")
    restore(project, "--exact")
    assert state(project.workspace) == before


def test_since_adds_what_later_checkpoints_hold(project, start):
    session = start()
    for command in ("rm notes.txt", "echo 1 >a", "echo 2 >a", "rm a .env"):
        session(command)
    restore(project, "--since", "2")
    assert [text_of(project, name) for name in ("notes.txt", "a")] == ["new\n", "1\n"]


@pytest.mark.parametrize("words, cause", [
    (["9"], "there is no checkpoint 9"), (["0"], "there is no checkpoint 0"),
    (["9" * 30], "there is no checkpoint 999"), (["1", "nothing"], "does not hold nothing"),
    (["nothing"], "no checkpoint holds nothing"), (["../outside"], "is not in the workspace"),
    (["--since"], "needs the ID"), (["--call", "abc"], "there is no call abc"),
    (["--call", "x"], "not the id of a call"), (["--call", "a", "1"], "either --call or"),
    (["--all"], "is not an option")])
@pytest.mark.parametrize("route", ["preload"])
def test_a_mistake_is_named(project, start, words, cause):
    start()
    done = undo(project, "--yes", *words)
    assert done.returncode == 2 and cause in done.stderr


def test_it_writes_through_no_link(project, start):
    project.write(project.outside / "main.c", "outside")
    start()("rm -r src notes.txt; ln -s ../outside src; ln -s ../outside/main.c notes.txt")
    done = undo(project, "--yes", "src/main.c")
    assert done.returncode == 1 and "in the place of one of its folders" in done.stderr
    restore(project, "1")
    assert text_of(project, "src/main.c") == "edited\n" and text_of(project, "notes.txt") == "new\n"
    assert (project.outside / "main.c").read_text() == "outside"


def test_what_cannot_be_saved_is_not_overwritten(project, start):
    start()("rm .env src/main.c; mkdir .env; echo newer >.env/file; chmod 200 notes.txt")
    done = undo(project, "--yes")
    assert done.returncode == 1
    assert "notes.txt was not restored" in done.stderr and ".env was not restored" in done.stderr
    assert text_of(project, ".env/file")
    assert text_of(project, "src/main.c") == "edited\n"


def test_a_nested_checkout_comes_back_whole(project, start):
    shell(project, "git init -q lib; cd lib; echo a >a; git add a; git commit -qm Only; echo b >a;"
                   "git stash -q; git gc -q; echo c >a")
    before = state(project.workspace)
    start()("git clean -qffd")
    assert not (project.workspace / "lib").exists()
    restore(project)
    assert state(project.workspace) == before
    assert "Only" in shell(project, "cd lib; git fsck; git stash list")


def test_the_repository_itself_comes_back(project, start):
    before = state(project.workspace, without=())
    assert start()("python3 -c 'import shutil; "
                   "shutil.rmtree(\".git\")'").returncode == 0
    restore(project)
    assert state(project.workspace, without=()) == before


def test_a_nested_worktree_comes_back(project, start):
    shell(project, "git worktree add -q side; echo work >side/draft")
    assert start()("git worktree remove --force side").returncode == 0
    restore(project)
    assert shell(project, "git -C side status -s") == "?? draft\n"


@pytest.mark.parametrize("place", ["top", "packed", "worktree", "sha256", "reftable"])
def test_branches_tags_and_stashes_come_back(project, start, place):
    in_format(project, place)
    shell(project, """git stash -qm one; git switch -qc topic/x; git commit -qm X --allow-empty
        git tag v1; git switch -q main; echo two >src/main.c; git stash -qm two""")
    if place == "packed":
        shell(project, "git gc -q")
    if place == "worktree":
        shell(project, "mv .git ../outside; rm -r * .env .gitignore; cd ../outside;"
                       "git worktree add -q ../workspace")
    names = "git show-ref; git stash list"
    before = shell(project, names)
    session = start()
    for command in ("git branch -D topic/x", "git tag -d v1", "git stash drop", "git stash clear"):
        assert session(command).returncode == 0
        assert shell(project, names) != before
        restore(project)
        assert shell(project, names) == before, command


@pytest.mark.parametrize("kind", ["top", "sha256", "reftable"])
def test_commits_come_back_after_git_has_deleted_them(project, start, kind):
    in_format(project, kind)
    shell(project, "git switch -qc topic; git commit -qam Work; git switch -q main;"
                   "echo a >src/main.c; git stash -q")
    assert start()("git branch -D topic && git stash drop").returncode == 0
    shell(project, "git reflog expire --expire=now --all; git gc -q --prune=now")
    restore(project, "1")
    shell(project, "git fsck")
    assert shell(project, "git show topic:src/main.c stash:src/main.c") == "edited\na\n"


def test_a_name_that_is_taken_breaks_nothing(project, start):
    shell(project, "git branch topic")
    start()("git branch -D topic; git branch topic/x; git pack-refs --all")
    assert "(as undo-" in restore(project)
    shell(project, "git fsck; git clone -q . ../outside/clone")


@pytest.mark.parametrize("part", [".git/objects", ".git/objects/??", ".git/refs"])
def test_a_repository_that_has_lost_a_part_is_mended(project, start, part):
    start()(f"mv {part} $TMPDIR")
    restore(project)
    assert shell(project, "git fsck >&2; git show main:src/main.c") == "old\n"


def test_a_rewound_branch_is_kept_beside_the_present_one(project, start):
    shell(project, "git commit -qam Second")
    start()("git reset -q --hard HEAD~")
    shell(project, "git commit -qm Newer --allow-empty")
    assert "branch main at" in restore(project)
    assert shell(project, "git log -1 --format=%s main; git log -1 --format=%s undo-2/main"
                 ) == "Newer\nSecond\n"
    assert text_of(project, "src/main.c") == "edited\n"


def test_a_branch_that_only_grew_is_left_alone(project, start):
    start()("rm notes.txt")
    shell(project, "git commit -qam Second")
    before = state(project.workspace / ".git")
    restore(project, "1")
    assert state(project.workspace / ".git") == before


def test_a_file_of_the_repository_is_restored_when_it_is_named(project, start):
    shell(project, "git add notes.txt")
    start()("git reset -q --hard")
    restore(project, "2", ".git/index")
    assert shell(project, "git show :notes.txt") == "new\n"
