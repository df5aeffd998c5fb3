"""The tutorial's commands print what it says, for an ordinary user with a home outside /tmp."""
from box import needs_landlock
from manual import sessions, shows


def test_the_tutorial(box_for):
    needs_landlock(9)
    box, steps = box_for("ordinary"), sessions("docs/tutorial.md")
    # The keeper records the end of a call a moment after the agent's own.
    script = "".join(f"{'sleep 0.5; ' * ('shimlog' in command)}{command} 2>&1; echo NEXT\n"
                     for command, _ in steps)
    done = box.bare("bash", "-c", script, cwd=box.home,
                    env={"PATH": f"{box.shimgate.parent}:{box.env['PATH']}", "SHIMGATE_LOG": None})
    outputs = done.stdout.split("NEXT\n")[:-1]
    assert len(outputs) == len(steps) > 20 and done.stderr == ""
    assert [(command, output) for (command, expected), output in zip(steps, outputs)
            if not shows(expected, output)] == []
