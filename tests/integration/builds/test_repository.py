"""git works under the default when its folder lies outside the workspace, and only git does."""
import pytest

IDENTITY = "git -c user.name=a -c user.email=a@example.invalid"
COMMIT = f"echo text >file && git add file && {IDENTITY} commit -qm file"


@pytest.fixture
def repository(each_user):
    top = each_user.outside
    made = each_user.bare("sh", "-ec", f"git init -q; {IDENTITY} commit -qm one --allow-empty; "
                          f"mkdir part; git worktree add -q {each_user.workspace}", cwd=top)
    assert made.returncode == 0, made.stderr
    return top


@pytest.mark.parametrize("place", ["subfolder", "worktree"])
def test_commit_works(each_user, repository, place):
    cwd = repository / "part" if place == "subfolder" else each_user.workspace
    result = each_user.bash(COMMIT, cwd=cwd)
    assert (result.returncode, each_user.refusals()) == (0, []), result.stderr
    assert each_user.bare("git", "log", "-1", "--format=%s", cwd=cwd).stdout == "file\n"


def test_other_programs_cannot_write_there(each_user, repository):
    planted = repository / ".git" / "planted"
    command = f"python3 -c \"open('{planted}', 'w')\""
    assert each_user.bash(command).returncode == 1 and not planted.exists()
    assert each_user.bare("sh", "-c", command).returncode == 0 and planted.exists()


def test_a_forged_pointer_opens_nothing(each_user, repository):
    forged = each_user.write("../forged/.git", f"gitdir: {repository}/.git\n").parent
    before = each_user.bare("git", "rev-parse", "HEAD", cwd=repository).stdout
    assert each_user.bash(COMMIT, cwd=forged).returncode != 0
    assert each_user.bare("git", "rev-parse", "HEAD", cwd=repository).stdout == before
    assert each_user.bare("sh", "-c", COMMIT, cwd=forged).returncode == 0
