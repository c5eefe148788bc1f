"""Draw the curves that the suite has kept into docs/curves.

Run it in scripts/, as `python -m benchmarks.frugal.charts`.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.commands import SCRIPTS
from benchmarks.frugal.curves import Point, kept_curves
from benchmarks.frugal.games import SLOW, TUNED, UNTUNED, Game

COLOURS = {
    "frugal": "#0b6fc2",
    "frugal+bot": "#12a3b4",
    "sac": "#6b6b6b",
    "ppo": "#d1600a",
    "sb3-sac": "#8a4fbf",
    "sb3-dqn": "#1f8a5b",
    "sb3-crossq": "#c2366b",
}
WIDTH, HEIGHT, COLUMNS = 290, 200, 3  # of a panel
LEFT, RIGHT, TOP, BOTTOM = 50, 270, 28, 160  # of its plot


def ticks(low: float, high: float) -> list[float]:
    """A few round numbers that span these two."""
    rough = (high - low) / 4
    step = next(s for s in 10 ** math.floor(math.log10(rough)) * np.array([1, 2, 5, 10]) if s >= rough)
    return [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]


def panel(game: Game, axis: str) -> Iterator[str]:
    """A thin line for each seed, a thick one for their median, and a dashed one for the goal."""
    trainers = kept_curves(game)
    points = [point for curves in trainers.values() for curve in curves for point in curve]
    scores = [game.goal, *(point.score for point in points)]
    across, up = ticks(0, max(getattr(point, axis) for point in points)), ticks(min(scores), max(scores))

    def x(value: float) -> str:
        return f"{np.interp(value, [across[0], across[-1]], [LEFT, RIGHT]):.0f}"

    def y(value: float) -> str:
        return f"{np.interp(value, [up[0], up[-1]], [BOTTOM, TOP]):.0f}"

    def line(xs: Sequence[float], ys: Sequence[float], style: str) -> str:
        corners = " ".join(f"{x(a)},{y(b)}" for a, b in zip(xs, ys, strict=True))
        return f'<polyline points="{corners}" fill="none" {style}/>'

    def columns(curve: list[Point]) -> tuple[list[float], list[float]]:
        return [getattr(point, axis) for point in curve], [point.score for point in curve]

    yield f'<text x="{LEFT}" y="16" font-weight="bold">{game.id}</text>'
    yield f'<text x="{(LEFT + RIGHT) // 2}" y="{BOTTOM + 30}" text-anchor="middle">{axis}</text>'
    for value in across:
        yield f'<text x="{x(value)}" y="{BOTTOM + 15}" text-anchor="middle">{value:,g}</text>'
    for value in up:
        yield line([0, across[-1]], [value] * 2, 'stroke="#e2e2e2"')
        yield f'<text x="{LEFT - 5}" y="{y(value)}" dy="4" text-anchor="end">{value:,g}</text>'
    yield line([0, across[-1]], [game.goal] * 2, 'stroke="#555" stroke-dasharray="4 3"')
    for place, (trainer, curves) in enumerate(trainers.items()):
        seeds, colour = list(map(columns, curves)), COLOURS[trainer]
        yield from (line(*seed, f'stroke="{colour}" opacity="0.35"') for seed in seeds)
        shared = min((xs for xs, _ in seeds), key=max)
        middle = np.median([np.interp(shared, *seed) for seed in seeds], axis=0)
        yield line(shared, middle.tolist(), f'stroke="{colour}" stroke-width="2.5"')
        label = f"{trainer}, {len(curves)} seed{'s' * (len(curves) > 1)}"
        height = BOTTOM - 6 - 13 * place
        yield f'<text x="{RIGHT}" y="{height}" text-anchor="end" fill="{colour}">{label}</text>'


def draw(name: str, games: Sequence[Game], axis: str) -> None:
    if not (games := [game for game in games if kept_curves(game)]):
        return
    width, height = WIDTH * min(len(games), COLUMNS), HEIGHT * math.ceil(len(games) / COLUMNS)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
        'font-size="11" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for index, game in enumerate(games):
        row, column = divmod(index, COLUMNS)
        lines += [f'<g transform="translate({column * WIDTH} {row * HEIGHT})">', *panel(game, axis), "</g>"]
    path = SCRIPTS.parent / "docs" / "curves" / f"{name}.svg"
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join([*lines, "</svg>\n"]), encoding="utf-8")


if __name__ == "__main__":
    draw("steps", [*TUNED, *UNTUNED], "steps")
    draw("clock", [SLOW], "seconds")
