"""A real agent writes a good version and then a broken one, and undo brings the good one back."""
import pytest


def written_by(agent, path, text):
    """Codex applies a call that starts with apply_patch in its own process."""
    if agent == "claude":
        return {"name": "Write", "arguments": {"file_path": str(path), "content": f"{text}\n"}}
    patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch"
    return f"apply_patch <<'END'\n{patch}\nEND"


@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.parametrize("breaker", ["editor", "shell"])
def test_the_good_version_comes_back(world_for, route, agent, breaker):
    world = world_for(agent)
    path = world.workspace / "app.py"
    broken = {"editor": written_by(agent, path, "broken"),
              "shell": "python3 -c \"open('app.py', 'w').write('broken\\n')\""}[breaker]
    world.drive(route, [written_by(agent, path, "good"), broken, "git status"])
    assert path.read_text() == "broken\n"
    assert [(row["path"], row["change"], row["by"]) for row in world.listed("files")] == [
        (str(path), "made", "agent"),
        (str(path), "changed", "agent" if breaker == "editor" else "call")]
    assert "+broken" in world.bare("shimgate", "diff").stdout
    assert world.bare("shimgate", "undo", "--yes").returncode == 0
    assert path.read_text() == "good\n"
