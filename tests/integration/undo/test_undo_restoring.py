"""What shimgate undo shows and restores, in files and in repositories."""
import pytest
from undoing import listed, restore, shell, state, undo


def text_of(box, name):
    return (box.workspace / name).read_text()


def test_it_shows_asks_and_waits_for_a_yes(project, start):
    start()("git reset -q --hard; git clean -qf")
    lost = state(project.workspace)
    for answer in ("n\n", "\n", ""):
        done = undo(project, "2", input=answer)
        assert done.returncode == 1 and "Nothing was restored" in done.stdout
        assert "overwrite src/main.c" in done.stdout and "recreate  notes.txt" in done.stdout
    assert undo(project, "--list", "2").returncode == 0
    assert state(project.workspace) == lost and list(listed(project)) == [3, 2, 1]
    assert undo(project, "2", input="y\r\n").returncode == 0
    assert text_of(project, "src/main.c") == "edited\n"


def test_the_list_says_what_has_changed(project, start):
    start()("rm notes.txt; git checkout -- .")
    lines = [line.split(None, 3)[3] if line[0] != " " else line.strip()
             for line in undo(project, "--list").stdout.splitlines()]
    assert lines == ["git checkout -- .", "Changed since: src/main.c",
                     "rm notes.txt", "Changed since: notes.txt",
                     "(session start)", "Changed since: notes.txt, src/main.c"]


def test_newer_work_stays_and_an_undo_can_be_undone(project, start):
    start()("git reset --hard; echo newer >src/main.c.new; echo newer >>src/main.c")
    restore(project)
    assert text_of(project, "src/main.c") == "edited\n"
    assert text_of(project, "src/main.c.new") == "newer\n"
    assert listed(project)[3] == "shimgate undo 2"
    restore(project)
    assert text_of(project, "src/main.c") == "old\nnewer\n"


def test_paths_choose_files_and_the_checkpoint(project, start):
    start()("echo later >>src/main.c; rm -r src notes.txt; rm .env; mkdir sub")
    done = undo(project, "--yes", "../src/main.c", cwd=project.workspace / "sub")
    assert done.returncode == 0, done.stderr
    assert set(state(project.workspace)) == {".gitignore", "sub", "src", "src/main.c"}
    assert text_of(project, "src/main.c") == "edited\nlater\n"


def test_a_loop_is_undone_with_since(project, start):
    before = state(project.workspace)
    start()("for f in notes.txt .env src/main.c; do echo >$f; rm $f; done")
    assert "shimgate undo --since 2" in undo(project, input="n\n").stdout
    restore(project, "--since", "2")
    assert state(project.workspace) == before


@pytest.mark.parametrize("words, cause", [
    (["9"], "there is no checkpoint 9"), (["0"], "there is no checkpoint 0"),
    (["9" * 30], "there is no checkpoint 999"), (["1", "nothing"], "does not hold nothing"),
    (["nothing"], "no checkpoint holds nothing"), (["../outside"], "is not in the workspace"),
    (["--since"], "needs the ID"), (["--all"], "is not an option")])
@pytest.mark.parametrize("route", ["preload"])
def test_a_mistake_is_named(project, start, words, cause):
    start()
    done = undo(project, "--yes", *words)
    assert done.returncode == 2 and cause in done.stderr


def test_it_writes_through_no_link(project, start):
    project.write(project.outside / "main.c", "outside")
    start()("rm src/main.c; rm notes.txt; rmdir src; ln -s ../outside src;"
            "ln -s ../outside/main.c notes.txt")
    done = undo(project, "--yes", "2")
    assert done.returncode == 1 and "in the place of one of its folders" in done.stderr
    restore(project, "1")
    assert text_of(project, "src/main.c") == "edited\n" and text_of(project, "notes.txt") == "new\n"
    assert (project.outside / "main.c").read_text() == "outside"


def test_what_cannot_be_saved_is_not_overwritten(project, start):
    start("checkpoint-size 1M")("rm notes.txt .env src/main.c; mkdir .env; echo newer >.env/file;"
                                "head -c 99999 /dev/zero >notes.txt")
    done = undo(project, "--yes")
    assert done.returncode == 1
    assert "notes.txt was not restored" in done.stderr and ".env was not restored" in done.stderr
    assert len(text_of(project, "notes.txt")) == 99999 and text_of(project, ".env/file")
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


@pytest.mark.parametrize("place", ["top", "packed", "worktree"])
def test_branches_tags_and_stashes_come_back(project, start, place):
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


def test_commits_come_back_after_git_has_deleted_them(project, start):
    shell(project, "git switch -qc topic; git commit -qam Work; git switch -q main")
    start()("git branch -D topic")
    shell(project, "git reflog expire --expire=now --all; git gc -q --prune=now")
    restore(project)
    assert shell(project, "git fsck >&2; git show topic:src/main.c") == "edited\n"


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
