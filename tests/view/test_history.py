import json

from sideline.runs.metrics import read_metrics
from sideline.view.history import MOST_POINTS, History, columns
from tests.view.folders import append, metrics_lines


def scores(history, policy="P"):
    history.catch_up()
    return [line["episode_return_mean"] for line in history.lines().get(policy, [])]


def test_a_long_run_is_thinned_evenly_for_each_policy_and_keeps_both_ends(tmp_path):
    both = zip(metrics_lines(range(1, 5004)), metrics_lines(range(1, 5004), 'a "name"'), strict=True)
    history = History(append(tmp_path, [line for pair in both for line in pair]) / "metrics.jsonl")
    assert scores(history) == scores(history, 'a "name"') == [1, *range(8, 5003, 8), 5003]
    assert MOST_POINTS / 2 <= len(scores(history)) <= MOST_POINTS


def test_what_a_crash_took_back_or_tore_is_left_out_as_in_compare(tmp_path):
    history = History(append(tmp_path, metrics_lines([1, 2, 3, 4])) / "metrics.jsonl")
    assert scores(history) == [1, 2, 3, 4]
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"policy": "P", "iteration": 5, "env\n\0\0\n')
    append(tmp_path, metrics_lines([7], first=3))
    assert (
        scores(history) == [line["episode_return_mean"] for line in read_metrics(tmp_path)["P"]] == [1, 2, 7]
    )


def test_a_line_shows_once_it_is_whole(tmp_path):
    history = History(path := append(tmp_path, metrics_lines([1])) / "metrics.jsonl")
    text = json.dumps(metrics_lines([2], first=2)[0]) + "\n"
    for part, expected in ((text[:50], [1]), (text[50:], [1, 2])):
        with path.open("a") as file:
            file.write(part)
        assert scores(history) == expected


def test_a_run_that_starts_afresh_replaces_the_old_even_if_it_is_longer(tmp_path):
    history = History(path := append(tmp_path, metrics_lines([1])) / "metrics.jsonl")
    assert scores(history) == [1]
    path.unlink()
    append(tmp_path, metrics_lines([5, 6]))
    assert scores(history) == [5, 6]


def test_a_stat_that_comes_and_goes_keeps_its_place():
    assert columns([{"a": 1}, {"a": 2, "b": 9}]) == {"a": [1, 2], "b": [None, 9]}
