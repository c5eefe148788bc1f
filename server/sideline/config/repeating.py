"""What `repeatable` cannot go with."""

from sideline.config.schema import Config
from sideline_client.protocol.errors import SidelineError


def check_repeatable(config: Config) -> None:
    if not config.repeatable:
        return
    if config.seed is None:
        raise SidelineError("--repeatable needs a seed. Add --seed.")
    game = config.game
    obstacles = (
        (game.realtime, "--realtime, since such a game does not wait for its turn"),
        (game.game and (game.num_envs or 1) > 1, "--num-envs above 1 for a build, since the copies race"),
        ((game.num_processes or 1) > 1, "--num-processes above 1, since the processes race"),
        (config.num_workers > 1, "--num-workers above 1, since the gateways race"),
        (config.ray, "--ray, since it picks the machine, and machines round differently"),
        (config.device in ("cuda", "mps"), f"--device {config.device}, since a GPU sums in any order"),
        (config.http_port is not None, "--http-port, since its callers draw on the game's exploration"),
        (config.frozen, "--frozen, which trains nothing"),
    )
    if found := [reason for applies, reason in obstacles if applies]:
        raise SidelineError("\n".join(f"--repeatable cannot go with {reason}." for reason in found))
