"""The README and the docs, as examples and links."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    """The language and the text of each fenced block."""
    return [block for block in FENCE.findall(page.read_text(encoding="utf-8")) if block[0] in languages]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def lines(script):
    """A shell script's lines, with continued ones joined."""
    return [line.strip() for line in script.replace("\\\n", " ").splitlines() if line.strip()]


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page)))


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
