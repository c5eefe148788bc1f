import pytest

from sideline.gateway.stopwatch import WINDOW_SECONDS, Stopwatch


class Timed:
    """A game on a clock of its own, which a gateway looks at after each tick."""

    def __init__(self, reports=True):
        self.now, self.waited, self.reports = 0.0, 7.0, reports  # it has waited for the server's start
        self.stopwatch = Stopwatch(lambda: self.now)

    def play(self, ticks, game=0.0, network=0.0, held=0.0):
        for _ in range(ticks):
            self.stopwatch.tick(int(self.waited * 1e6) * self.reports)
            self.stopwatch.hold(True)
            self.now += held
            self.stopwatch.hold(False)
            self.now += network + game
            self.waited += network + held
            shares = self.stopwatch.shares()
        return shares and pytest.approx((shares.game, shares.network, shares.learner), abs=0.01)


def test_what_a_game_waited_and_was_not_held_is_the_networks():
    assert Timed().play(100, game=0.05, network=0.02, held=0.03) == (0.5, 0.2, 0.3)


def test_a_game_that_reports_no_waits_has_them_counted_as_its_own():
    game = Timed(reports=False)
    assert game.play(100, game=0.05, network=0.02, held=0.03) == (0.7, 0, 0.3)
    assert not game.stopwatch.shares().HasField("network")


def test_only_recent_time_counts_and_too_little_gives_no_shares():
    game = Timed()
    assert game.play(10, network=0.1) is None
    assert game.play(100, network=0.1) == (0, 1, 0)
    assert game.play(2 * WINDOW_SECONDS, game=1) == (1, 0, 0)


def test_a_long_hold_is_not_taken_for_the_network_once_the_game_reports_it():
    game = Timed()
    game.play(1, held=600)
    assert game.play(WINDOW_SECONDS + 1, game=1) == (1, 0, 0)


def test_a_count_that_leaps_or_runs_back_gives_shares_all_the_same():
    game = Timed()
    game.play(3, game=1)
    game.waited = 1e12
    assert game.play(1, game=1) == (0, 1, 0)
    game.waited = 1
    assert game.play(2 * WINDOW_SECONDS, game=1) == (1, 0, 0)
