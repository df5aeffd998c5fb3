"""Signing, worktrees and git's own upkeep."""
import pytest

from box import needs_landlock

FIRST_COMMIT = "git init -q && git commit -q --allow-empty -m First"


@pytest.fixture
def signer(project):
    """A user who signs every commit, and whose gpg-agent is not running."""
    project.needs("git", "gpg", "gpg-agent")
    project.unguarded("gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@example.org>'"
                      f" ed25519 && gpgconf --kill gpg-agent && {FIRST_COMMIT}"
                      " && git config commit.gpgsign true")
    yield project
    project.unguarded("gpgconf --kill gpg-agent")


@pytest.mark.parametrize("agent_runs", [False, True])
def test_commits_and_tags_are_signed(signer, agent_runs):
    if agent_runs:
        signer.unguarded("gpgconf --launch gpg-agent")
    output = signer.run("git commit -q --allow-empty -m Signed && git tag -s -m One v1"
                        " && git verify-tag v1 && git log -1 --format=%G?", starts="gpg")
    assert output == "G\n"


def test_only_gpg_beneath_git_writes_the_keyring(signer):
    needs_landlock(1)
    settings = signer.home / ".gnupg/gpg.conf"
    ways = [f"echo x > {settings}", f"python3 -c 'open(\"{settings}\", \"w\")'",
            f"echo x | gpg -s -o {settings}", f"git log --show-signature --output={settings}"]
    signer.box.write(".git/hooks/pre-commit",
                     "#!/bin/sh\n" + "\n".join(ways) + "\ntouch marker\n", 0o755)
    for command in [*ways, "git commit --allow-empty -m Hooked"]:
        signer.attempt(command)
    assert signer.box.marker.exists() and not settings.exists()
    signer.unguarded(".git/hooks/pre-commit")
    assert settings.exists()


def test_a_worktree_outside_is_refused_before_its_branch_is_made(project):
    project.unguarded(FIRST_COMMIT)
    command = "git worktree add ../outside/topic -b topic"
    refused = project.attempt(command)
    assert refused.returncode == 126 and "grant-all write" in refused.stderr
    assert project.box.bare("git", "branch", "--list", "topic").stdout == ""
    project.box.policy(f"include @default\ngrant-all write {project.box.outside}")
    assert project.attempt(command).returncode == 0
    assert (project.box.outside / "topic/.git").exists()


def test_upkeep_is_part_of_an_allowed_commit(project):
    project.unguarded(f"{FIRST_COMMIT} && git repack -q && git commit -q --allow-empty -m Second"
                      " && git repack -q && git config gc.autoPackLimit 1"
                      " && git config gc.autoDetach false")
    project.box.policy("allow git commit")
    project.run("git commit -q --allow-empty -m Third", starts="git-core/git")
    assert len(list(project.workspace.glob(".git/objects/pack/*.pack"))) == 1
    for command in ("git gc --auto", "/usr/lib/git-core/git repack"):
        assert project.attempt(command).returncode == 126
