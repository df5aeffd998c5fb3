"""The README's first screen, with the real Claude Code."""
import re
import shlex

from catalogue import AGENTS
from manual import sessions


def without_numbers(listing):
    """Times, ids, durations and the numbers of checkpoints differ from run to run."""
    return re.sub(r"^\S+ \S+  \w{8} |[\d.]+ m?s\b|(?<=checkpoint )\d+| ", "", listing, flags=re.M)


def test_the_first_screen(world_for):
    world = world_for("claude")
    (start, _), (listing, shown) = sessions("README.md")[:2]
    world.write("Makefile", "test:\n\t@true\n")
    world.script(re.findall(r"\d m?s +(.*)", shown))
    world.bare(*shlex.split(start), *AGENTS["claude"].arguments, check=True)
    assert without_numbers(world.bare(*shlex.split(listing)).stdout) == without_numbers(shown)
