from gymnasium.spaces import Box, Dict, Discrete

from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.spaces import Spaces


def test_a_sensor_that_was_added_is_told_by_its_name():
    def seeing(*names):
        return Spaces(as_space(Dict({name: Box(-1, 1, (2,)) for name in names})), as_space(Discrete(2)))

    assert seeing("coin", "lava").difference(seeing("coin")) == (
        "the observations ['coin', 'lava']",
        "['coin']",
    )
