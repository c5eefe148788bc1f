"""Limits on what a game may send. Each is checked before anything of that size is built."""

from sideline.config.schema import Limits
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.checks import check_spaces
from sideline_client.protocol.errors import LimitError, SidelineError
from sideline_client.protocol.rows import Codec
from sideline_client.protocol.spaces import Space, Spaces

LONGEST_TEXT = 200
DEEPEST_SPACE = 16
_LARGEST_COUNT = 1 << 40


def check_limit(limits: Limits, setting: str, amount: int, what: str) -> None:
    """`what` has a place for the amount."""
    if amount > (limit := getattr(limits, setting)):
        raise LimitError(f"{what.format(amount)} are over limits.{setting}, which is {limit:,}.")


def largest_read(limits: Limits) -> int:
    """What a transport takes in. It is above our own limit, so that the refusal can name the setting."""
    return 2 * limits.message_bytes + (16 << 20)


def check_declare(declare: pb.Declare, limits: Limits) -> None:
    spaces = Spaces.from_proto(declare.spaces)
    for space, setting in ((spaces.observation, "observation_size"), (spaces.action, "action_size")):
        _check_tree(space, DEEPEST_SPACE)
        # A choice takes as many of a network's numbers as it has values.
        size = sum(max(leaf.width, sum(leaf.sizes)) for leaf in space.leaves)
        check_limit(limits, setting, size, "{:,} numbers")
    # Each of these becomes nodes of its own in the actor's graph.
    branches = sum(leaf.width for leaf in spaces.action.leaves if leaf.kind != "box")
    parts = max(len(spaces.observation.leaves), len(spaces.action.leaves), branches)
    check_limit(limits, "space_parts", parts, "{:,} leaves or branches")
    check_spaces(spaces)


def _check_tree(space: Space, depth: int) -> None:
    checked_name(space.name, "key")
    if not depth or len(space.shape) > DEEPEST_SPACE:
        raise SidelineError(f"A space is nested more than {DEEPEST_SPACE} deep, or has that many dimensions.")
    for part in space.parts:
        _check_tree(part, depth - 1)


def check_block_size(block: pb.Block, codec: Codec, limits: Limits, one_tick: bool) -> None:
    if not 0 < block.sequence < _LARGEST_COUNT:
        raise SidelineError(f"Got the sequence number {block.sequence}, but blocks count from 1.")
    if block.steps_played >= _LARGEST_COUNT:
        raise SidelineError(f"Got {block.steps_played} as steps_played, which no game can have played.")
    rows = len(block.agent) // 8
    if one_tick:  # an agent that ends and starts again has two rows
        check_limit(limits, "agents", rows // 2, "{:,} agents")
    # Columns that were left out take memory too, once they are filled in.
    check_limit(limits, "message_bytes", rows * codec.row_bytes // 2, "Rows that unpack to twice {:,} bytes")


def checked_name(name: str, field: str) -> str:
    if len(name) > LONGEST_TEXT or not name.isprintable():
        raise SidelineError(f"The {field} {name!r:.80} must be at most {LONGEST_TEXT} printable characters.")
    return name


def shown(text: str) -> str:
    """Text from a game, made harmless to a terminal."""
    return "".join(character if character.isprintable() else " " for character in text[:LONGEST_TEXT])
