"""The manual has no broken link, as plain Markdown or as a site."""

import re
import subprocess
import sys
from functools import cache

import pytest
import yaml

from tests.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@cache
def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def links(page):
    """The file and the anchor of each link or picture that stays in the repository."""
    found = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)', prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading_in_it(page):
    assert not [
        (to, anchor)
        for to, anchor in links(page)
        if not to.exists() or (anchor and anchor not in anchors(to))
    ]


def test_the_first_page_lists_the_pages_in_the_sites_order_and_the_readme_has_them_all():
    nav = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))["nav"]
    order = [ROOT / "docs" / name for name in re.findall(r"[\w-]+\.md", str(nav))]
    assert [to for to, _ in links(order[0])] == order[1:]
    assert set(order) <= {to for to, _ in links(ROOT / "README.md")}


def test_the_site_builds_without_a_warning_and_loads_nothing_from_the_internet(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "--init-from" in (tmp_path / "search" / "search_index.js").read_text(encoding="utf-8")
    for page in tmp_path.rglob("*.html"):
        html = page.read_text(encoding="utf-8")
        assert not re.findall(r'<(?:script|link|img)\b[^>]*"(?:https?:)?//[^>]*>', html), page
