"""The manual's links."""

import re

from tests import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Each is (file, anchor)."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {target for target, _ in links(ROOT / "README.md")} >= set(PAGES) - {ROOT / "README.md"}


def test_every_file_that_the_guides_for_contributors_name_exists():
    named = {
        path
        for page in ("docs/architecture.md", "CONTRIBUTING.md")
        for path in re.findall(r"`((?:[\w.-]+/)+(?:[\w-]+\.(?:py|yaml))?)`", prose(ROOT / page))
    }
    missing = [
        path for path in named if not any((base / path).exists() for base in (ROOT, ROOT / "src/moorage"))
    ]
    assert len(named) > 30 and missing == []
