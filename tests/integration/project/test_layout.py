"""The source tree's dependencies point one way, and the judge keeps its inner headers to itself."""
import graphlib
import re
from collections import defaultdict
from pathlib import Path

from box import ROOT

LAYERS = ["policy", "shim", "tools"]
INCLUDES = [(source.relative_to(ROOT), Path(header))
            for layer in LAYERS for source in sorted((ROOT / layer).rglob("*.[ch]"))
            for header in re.findall(r'^#include "(.*/.*)"', source.read_text(), re.M)]


def test_no_layer_uses_a_later_one():
    assert [(source, header) for source, header in INCLUDES
            if LAYERS.index(header.parts[0]) > LAYERS.index(source.parts[0])] == []


def test_no_folders_depend_on_each_other():
    """A subfolder is part of its parent, so folders are compared where their paths part."""
    uses = defaultdict(set)
    for source, header in INCLUDES:
        for depth, (own, other) in enumerate(zip(source.parent.parts, header.parent.parts), 1):
            if own != other:
                uses[source.parts[:depth]].add(header.parts[:depth])
                break
    assert ("policy", "judge") in uses["policy", "plan"]
    graphlib.TopologicalSorter(uses).prepare()


def test_inner_headers_stay_in_their_folder():
    inner = {header for _, header in INCLUDES
             if (ROOT / header).read_text().startswith("/* Inner:")}
    assert "rules.h" in {header.name for header in inner}
    assert [(source, header) for source, header in INCLUDES
            if header in inner and source.parent != header.parent] == []
