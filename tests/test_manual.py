"""What `make site` does not check of the manual."""

import re

from tests import ROOT
from tests.harness import reference

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    return {(page.parent / path).resolve() for path in re.findall(r"\]\(([^)#]+)", prose(page))}


def test_the_reference_is_what_make_generate_writes():
    assert [path.name for path, text in reference.pages().items() if path.read_text() != text] == []


def test_the_readme_leads_to_every_page():
    assert links(ROOT / "README.md") >= set(PAGES) - {ROOT / "README.md"}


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
