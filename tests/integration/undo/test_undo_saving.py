"""Which commands get a checkpoint, and what it holds."""
import json

import pytest
from undoing import GIT, checkpoints, listed, restore, shell, state, store_of, undo

DISCARDING = [
    "git reset --hard", "git checkout -- .", "git checkout HEAD src/main.c", "git restore .",
    "git clean -fdx", "git switch --discard-changes -c other main", "git rm -rf src",
    "cd src && git -c color.ui=never reset -q --hard", "git -C src checkout -f",
    "rm -rf *", "rm .env", "rm -r src/", "unlink notes.txt", "find . -name '*.c' -delete",
    "echo notes.txt | xargs rm", "timeout 9 sh -c 'rm notes.txt'", "cp .env a; mv a notes.txt",
    "cp .gitignore notes.txt", "cp ../outside/main.c src", "cp -r ../outside/. src",
    "cp -t src ../outside/main.c", "install .gitignore notes.txt", "ln -sf .env notes.txt",
    "echo lost >notes.txt", ": >|.env", "sh -c 'echo lost >src/main.c'", "zsh -c ': >.env'",
    "echo lost | tee notes.txt", "truncate -s0 .env", "dd if=/dev/null of=notes.txt",
    "sed -i d src/main.c", "perl -pi -e s/new/lost/ notes.txt", "sort -o notes.txt .gitignore",
    "tar xf ../outside/old.tar", "chmod -R o+w src", "git diff | git apply -R",
    "python3 -c 'import os; os.system(\"rm notes.txt\")'",
]
HARMLESS = [
    "git status", "git diff", "git checkout -qb other", "git clean -n", "git add src",
    "rm -f missing", "cp notes.txt copy", "mv copy moved", "cp moved src", "mkdir empty",
    "rm -r empty", "echo more >>notes.txt", "echo fresh >fresh", "echo more | tee -a fresh",
    "sed s/a/b/ notes.txt", "echo a >$TMPDIR/a; echo b >$TMPDIR/a; rm $TMPDIR/a",
    "cd $TMPDIR && git init -q r && git -C r clean -fd", "cp -n .env notes.txt; true",
]


def test_each_discarding_command_can_be_undone(project, start):
    shell(project, "echo other >../outside/main.c; cd ../outside; echo old >notes.txt;"
                   "tar cf old.tar notes.txt")
    session = start()
    for round, command in enumerate(DISCARDING):
        # No earlier checkpoint has this text.
        shell(project, f"for f in src/main.c notes.txt .env; do echo {round} >>$f; done")
        before = state(project.workspace)
        done = session(command)
        assert done.returncode == 0, (command, done.stderr)
        assert not before.items() <= state(project.workspace).items(), command
        restore(project)
        assert before.items() <= state(project.workspace).items(), command
        shell(project, "git reset -q")


def test_without_checkpoints_the_work_is_lost(project, start):
    assert start("disable checkpoints", waits=False)("git reset --hard").returncode == 0
    done = undo(project, "--yes")
    assert done.returncode == 1 and "has no checkpoints" in done.stderr
    assert (project.workspace / "src/main.c").read_text() == "old\n"
    assert checkpoints(project) == []


def test_a_command_that_discards_nothing_gets_none(project, start):
    session = start()
    for command in HARMLESS:
        assert session(command).returncode == 0, command
        assert len(checkpoints(project)) == 1, command


def test_a_refused_command_gets_none(project, start):
    assert start("deny rm")("r=rm; $r notes.txt").returncode != 0
    assert listed(project) == {1: "(session start)"}


def test_the_first_checkpoint_covers_an_interpreter(project, start):
    before = state(project.workspace)
    start()("python3 -c 'import os, shutil; shutil.rmtree(\"src\"); os.remove(\".env\")'")
    assert not (project.workspace / "src").exists()
    restore(project)
    assert state(project.workspace) == before


def test_each_is_in_the_log_beneath_its_command(project, start):
    start()("rm notes.txt; echo >.env")
    first, removal, redirect = checkpoints(project)
    assert [record["detail"] for record in (first, removal, redirect)] == ["1", "2", "3"]
    command, = [record for record in project.decisions() if record["argv"][0] == "rm"]
    assert (removal["pid"], removal["argv"]) == (command["pid"], ["rm", "notes.txt"])
    assert listed(project) == {3: "> .env", 2: "rm notes.txt", 1: "(session start)"}


def test_a_users_rule_asks_for_one_with_no_confinement(user, start):
    user.write("data/rows", "rows")
    user.write("wipe", "#!/usr/bin/python3\nimport os; os.remove('data/rows')", 0o755)
    session = start("confine none\ndisable checkpoints\nallow ./wipe\n checkpoint")
    user.write("data/rows", "later rows")
    assert session("./wipe").returncode == 0
    restore(user)
    assert (user.workspace / "data/rows").read_text() == "later rows"


def test_a_static_parent_is_covered_under_run(project, compile_c):
    agent = compile_c("attempt", "-static")
    project.bare(project.shimgate, "run", "--", agent, "run", "/bin/rm", "notes.txt")
    assert not (project.workspace / "notes.txt").exists()
    restore(project)
    assert (project.workspace / "notes.txt").read_text() == "new\n"


def test_names_modes_and_links_come_back_in_a_plain_folder(user, start):
    names = ["a b", 'q"uote', "back\\slash", "new\nline", "comma,", "x,/y,644", "-dash", "\udcff",
             "git~1", ".gitmodules", "deep/" * 60 + "file", "n" * 255, "\x1b[31m"]
    for name in names:
        user.write(f"all/{name}", repr(name))
    shell(user, """cd all; mkdir -m 710 empty; mkdir shut; echo x >shut/in; chmod 500 shut
        echo '#!' >tool; chmod 751 tool; : >nothing; head -c 300000 /dev/urandom >binary
        printf 'a\\r\\nb\\r\\n' >crlf; echo '* text eol=lf' >.gitattributes
        ln -s tool link; ln -s /nowhere dangling; ln -s ../../outside folder-link""")
    before = state(user.workspace)
    assert start()("chmod u+w all/shut; rm -rf all").returncode == 0
    assert "\x1b" not in restore(user, "1") + undo(user, "--list").stdout
    assert state(user.workspace) == before


def test_thousands_of_operands(user, start):
    shell(user, "for i in $(seq 3000); do echo $i >a-name-long-enough-to-fill-pieces-$i; done")
    before = state(user.workspace)
    assert start()("rm *").returncode == 0
    restore(user)
    assert state(user.workspace) == before


def test_a_change_that_keeps_size_and_time_is_seen(project, start):
    session = start()
    for text in ("first", "other", "third"):
        shell(project, f"echo {text} >notes.txt; touch -d 2020-01-01 notes.txt; sleep 0.1")
        session("git checkout -- .")
    for number, text in ((2, "first"), (3, "other"), (4, "third")):
        restore(project, str(number), "notes.txt")
        assert (project.workspace / "notes.txt").read_text() == text + "\n"


def test_a_deleted_file_leaves_later_checkpoints(project, start):
    session = start()
    shell(project, "rm notes.txt; rm -r src; echo file >src")
    session("git clean -f -e src")
    assert "does not hold notes.txt" in undo(project, "2", "notes.txt").stderr
    assert "does not hold src/main.c" in undo(project, "2", "src/main.c").stderr


def test_what_is_skipped_is_listed(user, start):
    for name in ("node_modules/a/index.js", "target/debug/app", "env/pyvenv.cfg", "src/target/a.c"):
        user.write(name, name)
    user.write("disk.img", "x" * 60000)
    user.write("shut", "secret", 0)
    session = start("checkpoint-size 1M")
    session("rm -rf node_modules")
    assert list(listed(user)) == [1]
    session("rm -rf *")
    listing = undo(user, "--list").stdout
    assert "Skipped (large): disk.img" in listing and "Skipped (unreadable): shut" in listing
    assert all(name in listing.split("Skipped (rebuilt): ")[-1].splitlines()[0]
               for name in ("node_modules", "target", "env"))
    assert "not saved disk.img (large)" in restore(user)
    assert set(state(user.workspace)) == {"src", "src/target", "src/target/a.c"}


def test_the_largest_files_give_way_when_all_are_too_much(user, start):
    for size in range(40, 50):
        user.write(f"f{size}", "x" * size * 1000)
    start("checkpoint-size 1M")("rm f*")
    restore(user)
    assert sorted(state(user.workspace)) == [f"f{size}" for size in range(40, 46)]


def test_a_script_pays_nothing_for_its_own_scratch_files(project, start):
    project.write("configure", """\
        #!/bin/sh
        sleep 0.05
        for i in 1 2 3; do echo a >conftest.c; echo b >conftest.c; rm conftest.c; done
        mkdir conf.dir; echo a >conf.dir/a; rm -r conf.dir
        mkdir old; mv notes.txt old; rm -r old
        """, 0o755)
    assert start()("./configure").returncode == 0
    assert listed(project) == {2: "rm -r old", 1: "(session start)"}
    restore(project)
    assert (project.workspace / "old/notes.txt").read_text() == "new\n"


def test_a_secret_in_the_command_is_masked(project, start):
    token = "ghp_" + "aB3x" * 9
    start()(f"rm -f notes.txt {token}")
    assert listed(project)[2].startswith("rm -f notes.txt") and token not in listed(project)[2]


def test_check_shows_what_would_be_saved(project):
    def saves(text):
        return project.check("-c", text)["commands"][0]["plan"]["saves"]

    assert saves("rm -f notes.txt missing ../temp/a") == ["notes.txt"]
    assert saves("git reset --hard") == ["."]
    assert saves("git status") == []


def test_saving_leaves_the_users_repository_alone(project, start):
    shell(project, "git stash -q; git stash apply -q; git add notes.txt")
    before = state(project.workspace / ".git")
    times = {path: path.lstat().st_mtime_ns for path in (project.workspace / ".git").rglob("*")}
    start()("rm -r src; git clean -fq")
    restore(project, "1")
    assert state(project.workspace / ".git") == before
    assert {path: path.lstat().st_mtime_ns for path in times} == times


def test_nothing_in_the_workspace_runs(project, start):
    mark = project.outside / "ran"
    tool = project.write("tool", f"#!/bin/sh\ntouch {mark}; cat", 0o755)
    shell(project, f"""
        for hook in reference-transaction post-index-change post-checkout pre-auto-gc; do
            cp tool .git/hooks/$hook; done; cp tool ./git; echo '* filter=x' >.gitattributes
        for key in core.fsmonitor filter.x.clean filter.x.smudge core.pager; do
            git config $key {tool}; done
        printf '[core]\\nhooksPath = %s/.git/hooks\\n' "$PWD" >~/.gitconfig
        git -c core.hooksPath=/ branch lost""")
    mark.unlink(missing_ok=True)
    env = {"PATH": f"{project.workspace}:/usr/bin:/bin", "GIT_DIR": project.workspace / ".git"}
    assert start(env=env)("rm -r src .git/refs/heads/lost").returncode == 0
    assert undo(project, "--yes", "1", env=env).returncode == 0
    assert (project.workspace / ".git/refs/heads/lost").exists() and not mark.exists()
    project.bare("git", "status")
    assert mark.exists()


def test_links_and_pipes_are_not_read_through(user, start):
    user.write(user.outside / "key", "not for the store")
    shell(user, "ln -s ../outside folder; ln -s ../outside/key link; mkfifo pipe; echo in >file")
    start()("rm folder link pipe file")
    objects = user.bare("git", f"--git-dir={store_of(user)}", "cat-file", "--batch",
                        "--batch-all-objects").stdout
    assert "../outside/key" in objects and "not for the store" not in objects


def test_commands_cannot_write_the_store(project, start):
    session = start()
    store = store_of(project)
    before = state(store, without=("prune.lock",))
    for command in (f"rm -rf {store}", f"echo >{store}/config", f"{GIT} --git-dir={store} tag x "
                    "refs/checkpoints/1", f"python3 -c \"open('{store}/config', 'w')\""):
        assert session(command).returncode != 0, command
    assert state(store, without=("prune.lock",)) == before
    assert [path for path in (store.parent, store, *store.rglob("*"))
            if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("lines, leaks", [("", True), ("hide .env", False)])
def test_a_hidden_file_cannot_be_had_from_the_store(project, start, lines, leaks):
    session = start(lines)
    store = store_of(project)
    pack, = store.glob("objects/pack/*.pack")
    shown = session(f"git --git-dir={store} show refs/checkpoints/1:.env,100600")
    assert ("KEY=1" in shown.stdout) == leaks
    assert ("PACK" in session(f"head -c4 <{pack}").stdout) == leaks


def test_a_call_shows_its_checkpoints(project, start):
    start()("rm notes.txt; echo >.env")
    call = project.bare(project.shimlog, "calls", "--json").stdout.splitlines()[-1]
    assert len(json.loads(call)["checkpoints"]) == 2


def test_an_isolated_command_gets_one(project, start):
    assert start("allow rm\n isolate")("rm notes.txt").returncode == 0
    assert listed(project) == {2: "rm notes.txt", 1: "(session start)"}


@pytest.mark.parametrize("lines", ["", "require checkpoint\nconfine none"])
def test_an_isolated_agent_gets_them_and_cannot_write_them(project, lines):
    project.policy("include @default\n" + lines)
    plant = f"python3 -c \"open('{project.ring}.d/checkpoints/planted', 'w')\""
    done = project.bare(project.shimgate, "run", "--isolate", "--", "bash", "-c",
                        f"rm notes.txt && {plant}")
    assert "Error" in done.stderr and not (project.workspace / "notes.txt").exists()
    assert store_of(project).name.startswith("workspace-")
    restore(project)
    assert (project.workspace / "notes.txt").read_text() == "new\n"
