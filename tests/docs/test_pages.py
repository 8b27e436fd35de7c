"""The manual stays short, and every page can be found."""

import re

from support.outside import PROJECT

README = PROJECT / "README.md"
PAGES = sorted((PROJECT / "docs").rglob("*.md"))
SOURCES = ("agent", "api", "capture", "cli", "common", "database", "diagnosis", "docker", "loader", "queries")


def links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_between_pages_lead_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in [README, PROJECT / "CHANGELOG.md", *PAGES]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    assert {page.resolve() for page in PAGES} - {target for target, _ in links(README)} == set()


def test_the_pages_that_the_source_names_exist():
    files = [file for folder in SOURCES for file in (PROJECT / folder).rglob("*")]
    texts = [file.read_text("utf-8") for file in files if file.suffix in (".py", ".rb", ".yaml", ".j2")]
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text)}
    assert named
    assert [name for name in named if not (PROJECT / name).exists()] == []


def test_the_manual_keeps_to_its_budget():
    manual = {page.name: page.read_text("utf-8") for page in (PROJECT / "docs").glob("*.md")}
    words = {name: len(re.findall(r"\S*\w\S*", text)) for name, text in manual.items()}
    assert len(words) <= 14
    assert sum(words.values()) <= 12_000, words
