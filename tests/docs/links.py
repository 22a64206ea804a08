#!/usr/bin/env python3
"""Fails on a dead link between the project's pages, and on a page that the README leaves out."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def pages() -> Iterator[Path]:
    yield from ROOT.glob("*.md")
    for directory in ROOT.iterdir():
        if directory.is_dir() and not directory.name.startswith((".", "build", "node_modules")):
            yield from directory.rglob("*.md")


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page: Path) -> Iterator[tuple[Path, str]]:
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def faults() -> Iterator[str]:
    for page in pages():
        for target, anchor in links(page):
            if not target.exists():
                yield f"{page}: there is no {target}"
            elif anchor and anchor not in anchors(target):
                yield f"{page}: {target} has no heading #{anchor}"
    listed = {target for target, _ in links(ROOT / "README.md")}
    for page in set(ROOT.glob("docs/*.md")) - listed:
        yield f"README.md does not link to {page}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
