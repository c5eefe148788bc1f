import numpy as np

from sideline.experience.outside import OutsideFilter, Shown
from sideline_client import Space
from sideline_client.protocol.rows import OUTSIDE, POLICY, Codec
from sideline_client.protocol.spaces import Spaces

CODEC = Codec(Spaces(Space("box", (1,)), Space("discrete", sizes=(2,))))


def test_a_takeover_is_passed_on_once_with_what_led_up_to_it_and_with_its_outcome():
    outside, both, passed, parts = OutsideFilter(), np.array([5, 6]), [], []
    for age, player in enumerate("..PP...P.."):
        chooser = np.uint8([OUTSIDE if player == "P" else POLICY, POLICY])
        rows = CODEC.blank(2)._replace(chooser=chooser, observations=(np.zeros((2, 1)),))
        shown = outside.sift(Shown(rows, both, np.full(2, age)), both)
        passed.append(shown.age.tolist() if shown else [])
        parts += [shown] if shown else []
    assert passed == [[], [], [0, 1, 2], [3], [4], [], [], [5, 6, 7], [8], []]
    segments = Shown.concat(parts).segments()
    assert (set(segments.episode), segments.age[segments.learn].tolist()) == ({5}, [2, 3, 7])
