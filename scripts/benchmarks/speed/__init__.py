"""Sideline and its peers in turn, and how Sideline's costs grow.

SPEED_WINDOW sets the seconds that each rate is measured for. The default is 4.
"""

from benchmarks.speed import floors, growth, one_game, races, repeating

TARGETS = [*races.TARGETS, *one_game.TARGETS, *floors.TARGETS, *growth.TARGETS, *repeating.TARGETS]
