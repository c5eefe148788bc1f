"""Running a server's processes, from their start to the run's end."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sideline.config.mapping import map_to_policy
from sideline.config.resolving import all_settings
from sideline.config.schema import Config
from sideline.findings.board import Board
from sideline.processes.link_pb2 import Answer, Envelope, Ready
from sideline.runs import presence, steering_file
from sideline.runs.folder import RunFolder
from sideline.runs.games_file import changes_since_recorded, record
from sideline.runs.metrics import Metrics
from sideline.supervisor.bottlenecks import SlowGames, name_bottlenecks
from sideline.supervisor.child import Child
from sideline.supervisor.children import Children, placement_for
from sideline.supervisor.finishing import awaited, reason_to_finish
from sideline.supervisor.frozen import FrozenRun
from sideline.supervisor.steering import Steering
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import RunFinished, SidelineError

log = logging.getLogger("sideline")

MappingFunction = Callable[[str, int], str]
Callback = Callable[[dict[str, Any]], object]


class Supervisor:
    def __init__(
        self,
        config: Config,
        mapping: MappingFunction | None = None,
        has_all_games: bool = False,
        callback: Callback | None = None,
    ) -> None:
        """With `has_all_games` no other game is to come, so a policy that none plays is not waited for.

        `callback` gets each line of metrics. A true answer finishes the run.
        """
        self._callback, self._calling = callback, threading.Lock()  # each learner's link has a thread
        self.config = config
        self.finished = ""  # why, once every policy that trains has met a stop condition
        self._mapping = mapping or (lambda behavior, team: map_to_policy(config, behavior, team))
        self._placement = placement_for(config)
        self.children: Children | None = None
        self._parts: dict[str, pb.Status] = {}  # what each child last said
        self._has_all_games = has_all_games
        self._farewell = ""  # for its games, if it has not finished. Without one, they wait for it to return
        self._slow_games = SlowGames(config)
        self._steering, self._steering_lock = Steering(config), threading.Lock()
        self._folder: RunFolder | None = None
        self._board = Board()
        self._resources = ExitStack()
        self._resources.callback(self._placement.close)
        self._failure: SidelineError | None = None
        self._stop_asked, self._stopped = threading.Event(), threading.Event()

    @property
    def address(self) -> str:
        return ",".join(gateway.address for gateway in self._gateways)

    @property
    def http_address(self) -> str:
        return "".join(gateway.http_address for gateway in self._gateways)

    @property
    def _gateways(self) -> list[Ready]:
        return list(self.children.gateways.values()) if self.children else []

    @property
    def run_dir(self) -> Path:
        return self._folder.path if self._folder else self.config.run_dir

    def launch(self) -> Children:
        """Start the processes. Calling this before `start` lets the caller work while they load."""
        self.children = self.children or Children(
            self.config, self._placement, self._steering.course, self._receive, self._fail
        )
        return self.children

    def start(self) -> None:
        """Return once games can play. A start that fails leaves no process, and no run folder."""
        try:
            children = self.launch()
            children.await_ready()
            self._freeze(children) if self.config.frozen else self._resume(children)
            children.enter_service()
            if self._folder:
                self._show_presence(self._folder)
        except BaseException:
            self.kill()
            raise
        threading.Thread(target=self._wind_up, args=(children,), name="supervisor", daemon=True).start()

    def status(self) -> pb.Status:
        status = pb.Status(run=str(self.run_dir), restarts=self.children.restarts if self.children else 0)
        for part in list(self._parts.values()):
            status.MergeFrom(part)
        status.games.sort(key=lambda game: (game.name, game.game_id))
        status.findings.extend(pb.Finding(**each.model_dump()) for each in self._board.findings)
        status.paused = self._steering.paused
        if self._folder:
            status.folder = str(self._folder.full_path).encode(errors="replace").decode()
        status.waiting_for = self._waiting_for(status)
        if self._steering.is_settled:  # or the learner would be blamed for a pause
            name_bottlenecks(self.config, status)
        return status

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the server has stopped. If it failed, this raises the cause."""
        if self._stopped.wait(timeout) and self._failure:
            raise self._failure
        return self._stopped.is_set()

    def command(self, request: pb.CommandRequest) -> str:
        """The one way to steer a run. Says what was done."""
        if not request.WhichOneof("command"):
            raise SidelineError("This server does not know that command.")
        if self.config.frozen and not request.HasField("stop"):
            raise SidelineError("A frozen server trains nothing and writes nothing.")
        children = self.launch()
        children.check_in_service()
        if self._folder and not (request.HasField("save") or request.HasField("stop")):
            return self._steer(request, children, self._folder)
        answers = children.command(request)
        if refusal := " ".join(answer.refusal for answer in answers).strip():
            raise SidelineError(refusal)
        texts = [answer.text for answer in answers if answer.text]
        return "\n".join(texts) if texts or self.config.frozen else "There is no policy to save yet."

    def stop(self) -> None:
        """Ask the server to save and stop. `wait` says when it has."""
        self._stop_asked.set()

    def kill(self) -> None:
        """Stop at once, without saving."""
        if self.children:
            self.children.kill()
        self._resources.close()
        self._stopped.set()

    def _steer(self, request: pb.CommandRequest, children: Children, folder: RunFolder) -> str:
        with self._steering_lock:
            text = self._steering.obey(request, self.status(), partial(folder.keep, steering_file.FILE))
            if request.HasField("set_parameter"):
                record(self._steering.config, folder.full_path)
            children.steer(self._steering.course)
        log.info("%s", text)
        return text

    def _show_presence(self, folder: RunFolder) -> None:
        settings = {
            name or "": own.model_dump(mode="json") for name, own in all_settings(self.config).items()
        }
        here = presence.Presence.of_this_process(self.address, folder.full_path, settings)
        with suppress(OSError):  # only the view would miss it
            folder.keep(presence.FILE, here.model_dump_json().encode())

        def note_ending() -> None:
            here.ending = "failed" if self._failure else "finished" if self.finished else "stopped"
            here.reason = str(self._failure or self.finished)
            folder.leave(presence.FILE, here.model_dump_json().encode())

        self._resources.callback(note_ending)

    def _resume(self, children: Children) -> None:
        folder = self._folder = RunFolder(
            self.config, moved=lambda: self._in_background(pb.CommandRequest(save={}))
        )
        self._resources.callback(folder.release)
        self._metrics = Metrics(folder.locate, self.config.mlagents_tags)
        self._resources.enter_context(self._board.open(folder))
        self._parts.update(children.resume(lambda: folder.path))
        resumed = self.status()
        if reason := reason_to_finish(self.config, resumed, self._has_all_games):
            self.finished = reason
            raise RunFinished(
                f"The run in {self.config.run_dir} has already finished. {reason}\n"
                "To extend it, raise that setting. To start again, add --no-restore."
            )
        if any(policy.iteration for policy in resumed.policies) and (
            changed := changes_since_recorded(self._steering.config)
        ):
            log.info("Changed since the run's last start: %s.", "; ".join(changed))
        self._steering.resume(resumed, partial(folder.keep, steering_file.FILE))
        record(self._steering.config, folder.locate())

    def _freeze(self, children: Children) -> None:
        """Serve the run's checkpoints in a learner's place."""
        run = FrozenRun(self.config, self._placement, lambda status: self._parts.update(frozen=status))
        self._resources.callback(run.close)
        children.introduce("", run.address)

    def _wind_up(self, children: Children) -> None:
        self._stop_asked.wait()
        try:
            farewell = f"The run has finished. {self.finished}" if self.finished else self._farewell
            failure = children.stop(farewell)
            self._failure = self._failure or failure
        finally:
            self._resources.close()
            self._stopped.set()

    def _fail(self, failure: SidelineError) -> None:
        self._failure = self._failure or failure
        self.stop()

    def _receive(self, child: Child, envelope: Envelope) -> None:
        match envelope.WhichOneof("body"):
            case "status":
                self._parts[child.job.name] = envelope.status
                if any(policy.finished_because for policy in envelope.status.policies):
                    self._finish_if_done()
                self._slow_games.look(envelope.status, self.status)
            case "metrics":
                self._call_back(self._metrics.write(json.loads(envelope.metrics)))
            case "findings":
                self._board.post(envelope.findings)
            case "command":
                self._in_background(envelope.command, partial(child.link.answer, envelope))
            case "where_to_save":
                child.link.answer(envelope, self._where_to_save())
            case "report" if self._folder:
                self._metrics.add_stats(envelope.report)
            case "note":
                log.log(envelope.note.level, "%s", envelope.note.text)
            case "which_policy":
                child.link.answer(envelope, self._which_policy(envelope.which_policy))
            case "whole_status":
                child.link.answer(envelope, Answer(status=self.status()))

    def _call_back(self, line: dict[str, Any]) -> None:
        with self._calling:
            try:
                if not (self._callback and self._callback(dict(line))):
                    return
                reason = f"It was stopped at step {line['env_steps']:,}."
            except Exception as error:  # the user's own function
                reason = f"The callback raised {error!r}."
                self._failure = SidelineError(reason)
                self._failure.__cause__ = error
            # Games are told either way, since one in the same program would wait for the server for ever.
            self._callback, self.finished = None, self.finished or reason
            self.stop()

    def _finish_if_done(self) -> None:
        if reason := reason_to_finish(self.config, self.status(), self._has_all_games):
            self.finished = self.finished or reason
            self.stop()

    def _in_background(self, request: pb.CommandRequest, reply: Callable[[Answer], object] = str) -> None:
        """A learner obeys between updates, and the links' own threads cannot wait that long."""

        def carry_out() -> None:
            try:
                reply(Answer(text=self.command(request)))
            except SidelineError as error:
                outcome = " So the server was not stopped." if request.HasField("stop") else ""
                reply(Answer(refusal=f"{error}{outcome}"))
            else:
                if request.HasField("stop"):
                    self._farewell = "The run was stopped." if self._has_all_games else ""
                    self.stop()

        threading.Thread(target=carry_out, name="command", daemon=True).start()

    def _where_to_save(self) -> Answer:
        try:
            if self._folder:
                self._folder.locate()
        except OSError as error:
            return Answer(refusal=str(error))
        return Answer(text=str(self.run_dir))

    def _which_policy(self, declare: pb.Declare) -> Answer:
        try:
            policy = self._mapping(declare.behavior, declare.team)
        except SidelineError as error:
            return Answer(refusal=str(error))
        except Exception as error:  # the user's own function
            return Answer(refusal=f"The mapping function raised {error!r} for behavior {declare.behavior!r}.")
        if not isinstance(policy, str) or not policy:
            return Answer(refusal=f"The mapping function gave {policy!r} for behavior {declare.behavior!r}.")
        return Answer(text=policy)

    def _waiting_for(self, status: pb.Status) -> str:
        if status.paused:
            return "`sideline go-on`, since the run is paused"
        if not status.games:
            return f"a game to connect to {self.address}"
        if names := awaited(self.config, status, self._has_all_games):
            return f"a game to play {' and '.join(map(repr, names))}, since the other policies have finished"
        if any(game.steps_per_second or game.throttled for game in status.games):
            return ""
        stages = dict.fromkeys("paused" if game.stage == "playing" else game.stage for game in status.games)
        return f"steps from the connected games ({'; '.join(stages)})"
