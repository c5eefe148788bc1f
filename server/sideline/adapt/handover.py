"""The old policy handing the game over to the new one, and letting go.

The old one plays for as long as the new one differs from it. After that the new one may stray from it only
so far, and further with each step, while its critic learns what it could not inherit. If its return dips, it
is held as near as at first, and the letting go begins again.
"""

import copy
import json
from collections import deque

import safetensors.torch
import torch
from torch import Tensor, nn

from sideline.adapt.dips import Dips
from sideline.adapt.distilling import Comparison, Labelled
from sideline.adapt.newcomers import Newcomers
from sideline.adapt.teacher import Labeller, fit_to_game, teacher_network
from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.frugal import Frugal
from sideline.algorithms.optimizer import Adam
from sideline.algorithms.sac import Sac
from sideline.config.algorithms import SETTINGS
from sideline.config.policy import PolicySettings
from sideline.experience.segments import Segments
from sideline.models.batch import Batch
from sideline.models.network import Network
from sideline.models.sensors import rows_at_once
from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.protocol.spaces import Spaces

RECORD, STATE = "handover.json", "handover.safetensors"
NEAR, FAR = 0.03, 3.0  # the gap that a student is allowed when it starts to play, and when it is let go
FEWEST_WATCHED, MOST_WATCHED = 2000, 16_000  # steps that the teacher plays, if it does
SLOWEST = 0.01  # the first pace of a policy that climbs its critics' values
BLAMELESS = 0.1  # before this progress the student is held too near to be the cause of a dip
REMEMBERED = 16_000  # rows, unless they are large


class Handover(nn.Module):
    steps: Tensor
    """That it has seen."""
    freed: Tensor
    """How many of them count towards letting go, or -1 while the teacher plays."""
    floor: Tensor
    """The gap that the student could not close, as one that has lost its memory cannot."""

    def __init__(self, student: Algorithm, teacher: Network, settings: PolicySettings, duration: int) -> None:
        """`teacher` was made from `teacher_spaces` and `settings`. It lets go in `duration` steps."""
        super().__init__()
        self._record = {
            "settings": settings.model_dump(mode="json"),
            "spaces": teacher.spaces.to_json(),
            "duration": duration,
        }
        fit_to_game(teacher, student.network)
        self.teacher, self.duration = teacher.requires_grad_(False), duration
        self.newcomers, self.dips = Newcomers(student.network), Dips()
        self.optimizer = Adam(student.network.parameters(), max_grad_norm=1.0)
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("freed", torch.tensor(0))
        self.register_buffer("floor", torch.tensor(0.0))
        self._label = Labeller(teacher, student.batch_spec.lookback)
        self._recent: deque[Labelled] = deque()
        self._room = min(8 * rows_at_once(student.network.spaces.observation.width), REMEMBERED)

    @staticmethod
    def resume(student: Algorithm, checkpoint: Checkpoint) -> "Handover | None":
        if RECORD not in checkpoint.sha256:
            return None
        record = json.loads(checkpoint.read(RECORD))
        settings = SETTINGS[record["settings"]["algo"]].model_validate(record["settings"])
        if settings.modules.paths:  # the code that the config names, and never what a stored file does
            settings = settings.model_copy(update={"modules": student.network.own_modules})
        teacher = teacher_network(Spaces.from_json(record["spaces"]), settings)
        handover = Handover(student, teacher, settings, record["duration"])
        handover.load_state_dict(safetensors.torch.load(checkpoint.read(STATE)))
        return handover

    def files(self) -> dict[str, bytes]:
        """For a checkpoint, which then resumes without the old run."""
        state = {name: tensor.cpu().clone().contiguous() for name, tensor in self.state_dict().items()}
        return {RECORD: json.dumps(self._record).encode(), STATE: safetensors.torch.save(state)}

    @property
    def teacher_plays(self) -> bool:
        return bool(self.freed < 0)

    def player(self, student: Network) -> Network:
        """The network that is to act. The teacher logs its state whenever the student would."""
        if not self.teacher_plays:
            return student
        teacher = copy.copy(self.teacher)
        teacher.state_interval = student.state_interval
        return teacher

    @property
    def progress(self) -> float:
        """It has let go at 1."""
        return min(max(int(self.freed), 0) / self.duration, 1.0)

    def iterate(self, student: Algorithm, segments: Segments, env_steps: int) -> dict[str, float]:
        """The student's own iteration, with the teaching around it."""
        network, is_first = student.network, not self.steps
        batch = Batch.of(segments, network.layout)
        self.newcomers.normalize(network, batch, int(self.steps))
        self.steps += segments.steps
        self._remember(labelled := Labelled(segments, self._label(segments, batch)))
        newest = Comparison(network, self.teacher.head, labelled)
        unseen = newest.gap()  # in steps that the student has not been taught yet
        if self.dips.found_in(segments, batch.reward, is_excused=self.progress < BLAMELESS):
            self.freed.zero_()
        elif not self.teacher_plays:
            self.freed += segments.steps
        elif self.steps >= (FEWEST_WATCHED if unseen <= NEAR else MOST_WATCHED):
            self.freed.zero_()
            self.floor.fill_(max(unseen - NEAR, 0))

        before = [parameter.detach().clone() for parameter in network.parameters()]
        if isinstance(student, Sac | Frugal):
            # At its full pace the policy would leave the played actions within one update, and the critics
            # would then bootstrap from values that no step corrects, which grow without bound.
            student.policy_pace = SLOWEST ** (1 - self.progress)
        metrics = student.iterate(segments, env_steps)

        allowed = NEAR / 4 if self.teacher_plays else float(self.floor) + NEAR * (FAR / NEAR) ** self.progress
        taken = 0
        if newest.gap() > allowed:
            recent = Comparison(network, self.teacher.head, _joined(self._recent))
            taken = recent.close_in(self.optimizer, allowed, most=min(max(segments.steps // 4, 32), 1024))
        if (gap := newest.gap()) > 2 * max(allowed, unseen):  # the update did more harm than could be mended
            for parameter, earlier in zip(network.parameters(), before, strict=True):
                parameter.detach().copy_(earlier)
            gap = newest.gap()
        if is_first:
            for each in (self.teacher, network):
                self.newcomers.offer(each, segments, batch)
        return metrics | {
            "handover_progress": self.progress,
            "handover_gap": gap,
            "handover_gradient_steps": taken,
        }

    def _remember(self, labelled: Labelled) -> None:
        self._recent.append(labelled)
        while len(self._recent) > 1 and sum(len(each.labels) for each in self._recent) > self._room:
            self._recent.popleft()


def _joined(parts: deque[Labelled]) -> Labelled:
    segments, labels = zip(*parts, strict=True)
    return Labelled(Segments.concat(segments), torch.cat(labels))
