"""docs/debugging.md, run from top to bottom."""

import contextlib
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

PAGE = Path(__file__).parents[2] / "docs" / "debugging.md"


def assert_shows(output, lines):
    """The page's lines come in this order. `...` stands for anything, and spacing is free."""
    printed = (" ".join(line.split()) for line in output.splitlines())
    for line in lines:
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        assert any(re.fullmatch(pattern, each) for each in printed), f"{line}\nis not in\n{output}"


@pytest.mark.slow
def test_the_walk_through_goes_as_the_page_says(workspace):
    names = {}
    blocks = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    for language, block in blocks:
        if language == "python":
            with contextlib.chdir(workspace.folder):
                exec(block, names)
            continue
        for step in block.split("$ anlle ")[1:]:
            command, *shown = step.splitlines()
            result = workspace.anlle(*shlex.split(command))
            assert result.status == 0, result.err
            assert_shows(result.out, shown)
    assert len(list(workspace.folder.glob("*.png"))) == 3
    assert names["pictures"].shape == (5, 8, 8)
    np.testing.assert_array_equal(names["errors"], names["worst"]["error"])
