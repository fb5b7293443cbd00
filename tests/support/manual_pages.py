"""The manual's pages, and the examples on them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "examples/README.md")),
    *sorted(ROOT.glob("docs/*.md")),
]
FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


class Block(NamedTuple):
    language: str
    text: str


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, *languages):
    """A page's fenced blocks in their order: those of these languages, or else all."""
    found = [Block(*match) for match in FENCED.findall(read(page))]
    return [block for block in found if not languages or block.language in languages]


def prose(page):
    """A page without its fenced blocks."""
    return FENCED.sub("", read(page))


def code_spans(page):
    """All that a page's prose sets in backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page).lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def shell_lines(script):
    return script.replace("\\\n", " ").splitlines()


def eartune_arguments(line):
    """The words after `eartune` in a line of shell, or None if the line does not call it."""
    call = re.search(r"(?:^|[ /])eartune ([^|&]*)", line.partition(" #")[0])
    return shlex.split(call[1]) if call else None
