"""Starting a new policy from an older one, whatever has changed between them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from sideline.adapt.critics import graft_critics
from sideline.adapt.grafting import graft_network, layers_of
from sideline.adapt.handover import Handover
from sideline.adapt.matching import NEW, Match, match_spaces
from sideline.adapt.report import report
from sideline.adapt.teacher import teacher_network, teacher_settings, teacher_spaces
from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.loading import load_algorithm
from sideline.algorithms.off_policy import OffPolicy
from sideline.config.changes import changes
from sideline.config.policy import ModuleSettings, PolicySettings
from sideline.export.actor import ActorStep
from sideline.models.network import Network
from sideline.models.sensors import NormalizedVector, Vector
from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.spaces import Spaces

GREEDY = 100.0  # makes values into logits


class Inheritance(NamedTuple):
    handover: Handover | None
    report: str
    doubts: list[str]


def spaces_to_learn(spaces: Spaces, donor: Checkpoint | None) -> Spaces:
    """The donor's own if they are the game's, so that images are read as it read them."""
    if not donor or spaces.difference(donor.spaces):
        return spaces
    ours, theirs = ([leaf.name for leaf in each.observation.leaves] for each in (spaces, donor.spaces))
    return donor.spaces if ours == theirs else spaces


def inherit(algorithm: Algorithm, name: str, settings: PolicySettings, donor: Checkpoint) -> Inheritance:
    """Give an algorithm, which is still on the CPU, all that fits of the donor."""
    student, usual = algorithm.network, ModuleSettings().model_dump()
    if (modules := donor.settings.get("modules", usual)) != usual and (
        modules != settings.modules.model_dump() or student.spaces.observation != donor.spaces.observation
    ):
        raise Mismatch(
            f"Policy {name!r} cannot start from {donor.path}, which has modules of its own: {modules}. Their "
            "weights fit only a policy that names the same `modules`, on the same observations."
        )
    old = load_algorithm(donor, trust_code=True)  # the new policy has named the same code
    try:
        match = _match(student.spaces, old.network, settings)
    except Mismatch as error:
        raise Mismatch(f"Policy {name!r} cannot start from {donor.path}: {error}") from None
    changed = changes(
        donor.settings, settings.model_dump(mode="json", include={"algo", "network", "modules", "memory"})
    )
    places = graft_network(student, old.network, match)
    means_the_same = not changed.keys() & {"network.activation", "network.normalize"}
    parts = graft_critics(algorithm, old, match, places if means_the_same else None)

    own = teacher_settings(donor, student)
    teacher = teacher_network(teacher_spaces(student.spaces, donor.spaces, match), own)
    graft_network(teacher, old.network, match)
    _explore_alike(teacher, old.network)
    handover = Handover(algorithm, teacher, own, settings.init_steps or _duration(algorithm, settings, parts))
    _mark_newcomers(handover, student, old.network, match)

    can_play = not student.state_interval or teacher.state_size == student.state_size
    if _act_alike(student, teacher):
        outlook = "It plays as the old policy did from its first step, but for anything that was dropped."
    elif can_play and algorithm.batch_spec.own:
        handover.freed.fill_(-1)
        outlook = "Its network computes something else, so the old policy plays until it has learned from it."
    else:
        outlook = "Its network computes something else, so it plays worse until it has learned."
    lines = [f"Policy {name!r} starts from {donor.path}", *report(match, changed.values(), parts), outlook]
    doubts = [f"Policy {name!r} has an ambiguous match: {doubt}" for doubt in match.doubts]
    return Inheritance(handover if algorithm.batch_spec.own else None, "\n".join(lines), doubts)


def _duration(algorithm: Algorithm, settings: PolicySettings, parts: dict[str, bool]) -> int:
    """The steps that a critic needs before it can be trusted to lead."""
    if isinstance(algorithm, OffPolicy):  # a replay of only good play shows no mistake's cost
        return max(10 * settings.batch_size, 60_000)
    return 3 * settings.batch_size if all(parts.values()) else max(10 * settings.batch_size, 20_000)


def _match(spaces: Spaces, old: Network, settings: PolicySettings) -> Match:
    match = match_spaces(spaces, old.spaces, settings.init_match, partial(_has_frames, old))
    for role, pairings in (("observation", match.observations), ("action", match.actions)):
        if all((pairing.places == NEW).all() for pairing in pairings):
            raise Mismatch(
                f"no {role} is left of it. The game has {getattr(spaces, role)}, but that policy had "
                f"{getattr(old.spaces, role)}. If one was renamed, set init_match.{role}s.NEW=OLD."
            )
    return match


def _has_frames(network: Network, leaf: int, count: int) -> bool | None:
    """Frames have the same statistics as each other, far more so than the numbers within one."""
    sensor = network.sensors.parts[leaf]
    if not isinstance(sensor, NormalizedVector):
        return None
    both = torch.stack([sensor.mean, sensor.deviation]).reshape(2, count, -1)
    across_frames = ((both - both[:, -1:]).abs() / both[1, -1]).mean()
    within_frames = ((both - both.roll(1, 2)).abs() / both[1].maximum(both[1].roll(1, 1))).mean()
    return bool(across_frames < 0.2 * within_frames and within_frames > 0.1)


@torch.no_grad()
def _explore_alike(teacher: Network, old: Network) -> None:
    if (epsilon := old.head.state_dict().get("epsilon")) is None:
        return
    head = teacher.head.state_dict()
    if "epsilon" in head:
        head["epsilon"].copy_(epsilon)
        return
    for tensor in layers_of(head, "")[0]:
        tensor[teacher.layout.continuous :] *= GREEDY


def _mark_newcomers(handover: Handover, student: Network, old: Network, match: Match) -> None:
    numbers = [
        pairing.places == NEW
        if pairing.old
        and pairing.new.unit == "numbers"
        and isinstance(sensor, Vector)
        and isinstance(old.sensors.parts[pairing.old.number], NormalizedVector)
        else np.ones(sensor.size, bool)
        for pairing, sensor in zip(match.observations, student.sensors.parts, strict=True)
    ]
    flags = torch.from_numpy(np.concatenate(numbers))
    handover.newcomers.numbers[: len(flags)] = flags
    if student.layout.branches:
        branches = student.layout.by_branch(
            torch.from_numpy(match.encoded[None, student.layout.continuous :] == NEW)
        )
        handover.newcomers.choices.copy_(torch.cat([is_new & ~is_new.all() for is_new in branches], 1)[0])


@torch.no_grad()
def _act_alike(student: Network, teacher: Network, rows: int = 16, steps: int = 3) -> bool:
    """Tried on random episodes, so that it holds for whatever a network is made of."""
    random = torch.Generator().manual_seed(0)
    layout, leaves = student.layout, student.spaces.observation.leaves
    actors = [ActorStep(student), ActorStep(teacher)]
    states = [torch.zeros(rows, actor.network.state_size) for actor in actors]
    mask, action = torch.ones(rows, sum(layout.branches)), layout.play(torch.zeros(rows, layout.width))
    for step in range(steps):
        # Some numbers are large enough for a normaliser's limit to show.
        observations = [torch.randn(rows, *leaf.shape, generator=random) * 3**step for leaf in leaves]
        observations = [
            column if leaf.kind == "box" else column.abs().round()
            for leaf, column in zip(leaves, observations, strict=True)
        ]
        noise, reward = torch.randn(rows, layout.encoded_size, generator=random), torch.ones(rows)
        ours, theirs = (
            actor(*observations, mask, noise, state, action, reward)
            for actor, state in zip(actors, states, strict=True)
        )
        if not all(torch.allclose(ours[output], theirs[output], atol=1e-3, rtol=1e-3) for output in (0, 2)):
            return False
        action, states = ours[0], [outputs[-1] for outputs in (ours, theirs)]
    return True
