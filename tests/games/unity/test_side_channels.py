import struct

import pytest

from sideline_client import SidelineError
from sideline_client.games.unity.side_channels import ENGINE, pack, unpack

# Time scale 20, as mlagents-learn sends it.
RECORDED = bytes.fromhex("2c3451e97e4fea11b238784f4387d1f7 08000000 02000000 0000a041")


def test_a_frame_has_its_id_in_dotnet_order():
    frames = [(ENGINE, struct.pack("<if", 2, 20))] * 2
    assert pack(frames) == RECORDED * 2
    assert list(unpack(RECORDED * 2)) == frames


@pytest.mark.parametrize("length", [5, 18, 27])
def test_a_frame_that_is_cut_off_is_refused(length):
    with pytest.raises(SidelineError, match="cut off"):
        list(unpack(RECORDED[:length]))
