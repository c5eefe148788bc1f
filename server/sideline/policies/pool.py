"""A policy's past selves and its guests from other runs, each with an Elo rating."""

import random
from collections import deque
from dataclasses import dataclass
from typing import Any

from sideline.adapt.mlagents.finding import find_policy
from sideline.config.policy import SelfPlaySettings
from sideline.processes.link_pb2 import Publication
from sideline_client.acting.checkpoints import ACTOR, Checkpoint
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.spaces import Spaces

ELO_STEP = 1.0  # the most that one episode moves a rating; small, since a run plays millions


@dataclass
class Player:
    publication: Publication
    elo: float


def elo_gain(own: float, other: float, result: float) -> float:
    """`result` is 1 for a win, 0.5 for a draw and 0 for a loss. The other loses what this one gains."""
    return ELO_STEP * (result - 1 / (1 + 10 ** ((other - own) / 400)))


class Pool:
    def __init__(self, newest: Publication, settings: SelfPlaySettings, resumed: Checkpoint | None) -> None:
        self._settings = settings
        record = resumed.self_play if resumed else {}
        self.newest = Player(newest, record.get("elo", settings.initial_elo))
        self.snapshots: deque[Player] = deque(maxlen=settings.window)
        if resumed:
            for version, elo in record.get("snapshots", ()):
                self.snapshots.append(
                    Player(Publication(version=version, graph=resumed.read(_file(version))), elo)
                )
        if not self.snapshots:
            self.take_snapshot()
        ratings = dict(record.get("opponents", ()))
        self._guests = [
            Player(guest, ratings.get(guest.version, settings.initial_elo))
            for guest in _guests(newest, settings)
        ]

    def take_snapshot(self) -> bool:
        """False if nothing has been learned since the last."""
        if self.snapshots and self.snapshots[-1].publication is self.newest.publication:
            return False
        self.snapshots.append(Player(self.newest.publication, self.newest.elo))
        return True

    def draw(self, chance: random.Random) -> Publication:
        if chance.random() < self._settings.latest_ratio:
            return self.newest.publication
        return chance.choice([*self.snapshots, *self._guests]).publication

    def by_version(self) -> dict[int, Player]:
        return {player.publication.version: player for player in (*self.snapshots, *self._guests)}

    def record(self) -> dict[str, Any]:
        def ratings(players: deque[Player] | list[Player]) -> list[tuple[int, float]]:
            return [(player.publication.version, player.elo) for player in players]

        return {
            "elo": self.newest.elo,
            "snapshots": ratings(self.snapshots),
            "opponents": ratings(self._guests),
        }

    def files(self) -> dict[str, bytes]:
        """Whole models, so that a release with another graph can still play them."""
        publications = (player.publication for player in self.snapshots)
        return {_file(each.version): each.graph + each.weights for each in publications}


def _file(version: int) -> str:
    return f"snapshot-{version}.onnx"


def _guests(host: Publication, settings: SelfPlaySettings) -> list[Publication]:
    guests, spaces = [], Spaces.from_proto(host.spaces)
    for path in settings.opponents:
        checkpoint = find_policy(path, host.policy, spaces)
        if difference := spaces.difference(checkpoint.spaces):
            raise Mismatch(
                f"The opponent {checkpoint.path} cannot stand in for policy {host.policy!r}: the game has "
                f"{difference[0]}, but that opponent has {difference[1]}."
            )
        guests.append(Publication(version=checkpoint.version, graph=checkpoint.read(ACTOR)))
    return guests
