"""Reads the terminal sessions that the manual shows."""
import re

from box import ROOT


def sessions(page):
    """Each command of the page's console blocks, with the lines that stand beneath it."""
    blocks = re.findall(r"^```console\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)


def shows(expected, output):
    """Three dots stand for anything. Blanks do not count."""
    pattern = ".*".join(re.escape("".join(part.split())) for part in expected.split("..."))
    return re.fullmatch(pattern, "".join(output.split()))
