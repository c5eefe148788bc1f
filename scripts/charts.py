"""The manual's bar charts. Each is drawn from a page's table, so that a figure is written only there."""

import sys
from html import escape
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH, ROW, LETTER = 720, 26, 6.3  # in pixels


class Chart(NamedTuple):
    page: str
    titles: str
    """How the table begins. Its first column labels the bars, and its second has their lengths."""
    caption: str


CHARTS = {
    "peers": Chart("performance.md", "| Work | Times as fast |", "Times as fast as the other trainer"),
    "crowd": Chart(
        "performance.md",
        "| Agents in one remote game, frozen | Steps/s |",
        "Steps a second that a frozen server answers, by the agents in one game",
    ),
}


def read_rows(chart: Chart) -> list[list[str]]:
    _, found, rest = (DOCS / chart.page).read_text(encoding="utf-8").partition(chart.titles)
    if not found:
        sys.exit(f"A chart is drawn from a table that begins {chart.titles}, but docs/{chart.page} has none.")
    lines = rest.split("\n\n")[0].splitlines()[2:]
    return [[cell.strip().replace("`", "") for cell in line.split("|")[1:3]] for line in lines]


def draw(chart: Chart) -> str:
    rows = read_rows(chart)
    values = [float(figure.replace(",", "")) for _, figure in rows]
    left = round(24 + LETTER * max(len(label) for label, _ in rows))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{ROW * (len(rows) + 1) + 14}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="20" font-weight="bold">{escape(chart.caption)}</text>',
    ]
    for place, ((label, figure), value) in enumerate(zip(rows, values, strict=True), 1):
        top, length = 8 + ROW * place, max(1, round((WIDTH - left - 70) * value / max(values)))
        lines += [
            f'<text x="{left - 8}" y="{top + 13}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{left}" y="{top}" width="{length}" height="18" fill="#0b6fc2"/>',
            f'<text x="{left + length + 6}" y="{top + 13}">{figure}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
