"""MkDocs' hooks. Pages link to sources outside docs/, so the site gets a page for each of those."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent
OUTWARD = re.compile(r"\]\(\.\./([^)#]+)\)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    names = {name for page in files.documentation_pages() for name in OUTWARD.findall(page.content_string)}
    for name in sorted(name for name in names if (ROOT / name).exists()):
        files.append(File.generated(config, f"source/{name}.md", content=source_page(name)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return OUTWARD.sub(r"](source/\1.md)", markdown)


def source_page(name: str) -> str:
    path = ROOT / name
    if path.is_dir():
        entries = sorted(each.name + "/" * each.is_dir() for each in path.glob("[!._]*"))
        about, text = "This folder of the repository holds:", "\n".join(entries)
    else:
        about, text = "This file is in the repository.", path.read_text(encoding="utf-8")
    return (
        f"---\nsearch: {{exclude: true}}\n---\n# {name}\n\n{about}\n\n````{path.suffix[1:]}\n{text}\n````\n"
    )
