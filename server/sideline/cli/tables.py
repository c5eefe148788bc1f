"""A server's status, as tables for people."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from rich.console import Console, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

Entry = Mapping[str, Any]


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"


def estimate(figure: Entry | None, sign: str = "") -> str:
    """A mean with its interval."""
    if figure is None:
        return "-"
    mean = sign * (figure["mean"] > 0) + number(figure["mean"])
    return mean if figure["low"] is None else f"{mean} ({number(figure['low'])} to {number(figure['high'])})"


def plain_console() -> Console:
    """It prints a user's names as they are, and keeps a table's rows whole in a pipe."""
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    return console


def show(*parts: RenderableType) -> None:
    console = plain_console()
    for part in parts:
        console.print(part)


def worth_watching(policy: Entry) -> dict[str, float]:
    """The figures that only some policies have."""
    figures = {"elo": policy["elo"], "dropped": policy["rows"]["dropped"] or None}
    return {name: value for name, value in figures.items() if value is not None}


def bottleneck_in_words(policy: Entry) -> str:
    """Of a policy that has one."""
    part, shares = policy["bottleneck"]["part"], policy["bottleneck"]["shares"]
    measured = ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share is not None)
    return (
        f"{policy['policy']} waits for the {part} (the games' time: {measured}). "
        f"{policy['bottleneck']['advice']}"
    )


def policies_table(policies: Sequence[Entry], rates: Mapping[str, float] | None = None) -> Table:
    rate = ["steps/s"] if rates is not None else []
    extras = list(dict.fromkeys(name for policy in policies for name in worth_watching(policy)))
    table = plain_table(
        ["policy", "algo", "progress"], ["iteration", "steps", "return", *extras, *rate, "lag"]
    )
    for policy in policies:
        progress: RenderableType = Text(policy["state"])
        if rates is not None and policy["state"] == "training" and policy["progress"] is not None:
            progress = ProgressBar(total=1, completed=policy["progress"], width=16)
        values = [policy["iteration"], policy["env_steps"], policy["episode_return_mean"]]
        values += map(worth_watching(policy).get, extras)
        values += [round(rates.get(policy["policy"], 0))] if rates is not None else []
        table.add_row(
            Text(policy["policy"]), policy["algo"], progress, *map(number, values), f"{policy['lag']:.1f}"
        )
    return table


def rows_table(policies: Iterable[Entry]) -> Table:
    counts = ["received", "trained", "queued", "dropped", "not_for_training"]
    table = plain_table(["policy"], [*(name.replace("_", " ") for name in counts), "episodes", "open", "cut"])
    for policy in policies:
        values = [policy["rows"][name] for name in counts]
        values += [policy["episodes"], policy["episodes_open"], policy["episodes_cut"]]
        table.add_row(Text(policy["policy"]), *map(number, values))
    return table


def games_table(games: Iterable[Entry]) -> Table:
    table = plain_table(["game", "inference", "policies", "stage"], ["steps", "steps/s"])
    for game in games:
        mode = game["inference_mode"] + ", realtime" * game["realtime"]
        stage = "waiting for the learner" if game["throttled"] else game["stage"]
        texts = map(Text, [game["name"], mode, ", ".join(game["policies"]), stage])
        table.add_row(*texts, number(game["steps"]), number(round(game["steps_per_second"])))
    return table


def scores_table(policies: Mapping[str, Entry]) -> Table:
    table = plain_table(["policy", "checkpoint"], ["episodes", "return", "std", "min", "max", "length"])
    for name, scores in policies.items():
        returns = [scores[f"episode_return_{measure}"] for measure in ("mean", "std", "min", "max")]
        values = [scores["episodes"], *returns, scores["episode_length_mean"]]
        table.add_row(Text(name), Text(PurePath(scores["checkpoint"]).name), *map(number, values))
    return table


def plain_table(texts: list[str], numbers: list[str]) -> Table:
    table = Table(*texts, box=None, pad_edge=False, header_style="dim")
    for header in numbers:
        table.add_column(header, justify="right")
    return table
