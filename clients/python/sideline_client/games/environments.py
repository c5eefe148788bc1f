"""Python games, made by --env or --env-fn: Gymnasium's and PettingZoo's environments."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium

from sideline_client.games import Connect, atari, cartpole, game_name
from sideline_client.games.copies import Copies
from sideline_client.games.customizing import customized
from sideline_client.games.gymnasium import play_gymnasium
from sideline_client.games.importing import import_callable
from sideline_client.games.options import DEFAULT_COPIES, GameOptions
from sideline_client.games.parameters import offer_parameters
from sideline_client.games.pettingzoo import play_pettingzoo
from sideline_client.games.sharing.variables import watch_variables
from sideline_client.protocol.checks import check_spaces
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.spaces import Spaces

gymnasium.register(cartpole.NAME, cartpole.without_velocities)


class Environments:
    """Copies of one environment. They are one game, so their rows travel in one message."""

    def __init__(
        self, name: str, envs: Sequence[Any], seed: int | None, is_divisible: Callable[[], bool]
    ) -> None:
        """`is_divisible` says whether the copies would be the same if several processes made them."""
        self.name, self._envs, self.seed, self.is_divisible = name, envs, seed, is_divisible
        self.first = envs[0].envs[0] if isinstance(envs[0], Copies) else envs[0]
        self.copies = envs[0].num_envs if isinstance(envs[0], gymnasium.vector.VectorEnv) else len(envs)

    def play(self, connect: Connect) -> None:
        with connect(self.name) as client:
            offer_parameters(client.parameters, self._envs, self.name)
            if isinstance(self._envs[0], gymnasium.vector.VectorEnv):
                play_gymnasium(client, self._envs[0], self.seed)
            else:
                play_pettingzoo(client, self._envs, self.seed)

    def close(self) -> None:
        for env in self._envs:
            env.close()


def open_environments(
    options: GameOptions, seed: int | None, usual_copies: int = DEFAULT_COPIES, render_mode: str = "human"
) -> Environments:
    own = import_callable(options.env_fn, "--env-fn") if options.env_fn else None
    make = customized(own or partial(_make_registered, str(options.env)), options)
    if options.render:
        make = _rendered(make, game_name(options), render_mode)
    name = game_name(options)
    if not _takes(make):
        raise SidelineError(f"{name} needs arguments. Give them with --env-arg KEY=VALUE.")
    first = make()
    if isinstance(first, gymnasium.vector.VectorEnv):
        if options.num_envs not in (None, first.num_envs):
            raise SidelineError(f"{name} makes its own {first.num_envs} copies, so leave out --num-envs.")
        return Environments(name, [first], seed, is_divisible=lambda: False)
    if not isinstance(first, gymnasium.Env) and not hasattr(first, "possible_agents"):
        raise SidelineError(f"{name} gave {first!r:.80}, not a Gymnasium or PettingZoo environment.")
    for needed in ("observation_space", "action_space"):
        if getattr(first, needed, None) is None:
            raise SidelineError(f"{name} gave an environment that has no `{needed}`.")
    if not _takes(first.reset, seed=None):
        raise SidelineError(f"{name} gave an environment whose reset() does not take the argument `seed`.")
    is_divisible = watch_variables(make, first)
    copies = options.num_envs or (1 if options.render else usual_copies)
    envs = [first, *(make() for _ in range(copies - 1))]
    if isinstance(first, gymnasium.Env):
        check_spaces(
            Spaces(as_space(first.observation_space), as_space(first.action_space, for_actions=True))
        )
        envs = [Copies(envs)]
    return Environments(name, envs, seed, is_divisible)


def _takes(function: Callable[..., Any], **arguments: Any) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(**arguments)
    except TypeError:
        return False
    except ValueError:  # compiled code need not say
        pass
    return True


def _rendered(make: Callable[..., Any], name: str, mode: str) -> Callable[[], Any]:
    if not _takes(make, render_mode=mode):
        flag = "--render" if mode == "human" else "--video"
        raise SidelineError(f"{flag} needs {name} to take the argument `render_mode`.")
    return partial(make, render_mode=mode)


def _make_registered(name: str, /, **options: Any) -> gymnasium.Env[Any, Any]:
    try:
        if name.startswith(atari.NAMESPACE):
            return atari.make_atari(name, **options)
        return gymnasium.make(name, disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError) as error:
        hint = " If that is a class or a function, give it to --env-fn." if ":" in name else ""
        raise SidelineError(f"Cannot make the environment {name!r}: {error}{hint}") from None
