import collections
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import torch

from sideline_client import SidelineError
from sideline_client.protocol.columns import as_column


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_number_may_have_any_type_or_one_element(dtype):
    ones = [1, True, 1.0, np.float16(1), np.uint64(1), np.True_, Decimal(1), Fraction(1), torch.ones(1, 1)]
    ones += [[1], ((1.0,),), np.array(1), np.ones((1, 1)), np.array([1], object), range(1, 2)]
    for values in [ones, *([one] * len(ones) for one in ones)]:
        column = as_column(values, dtype, (len(ones),), "it")
        assert (column.dtype, column.tolist()) == (dtype, [1] * len(ones))


def test_rows_of_several_sorts_keep_their_order():
    rows = [[0, 1], np.array([[2], [3]]), (4, [5]), torch.tensor([6, 7]), collections.deque([8.0, 9.0])]
    assert as_column(rows, np.uint8, (5, 2), "it").ravel().tolist() == list(range(10))


def endless(width):
    nest = []
    nest += [nest] * width
    return nest


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([["A" * 20_000, 0]] + [[0, 0]] * 499, "it holds a str"),
        ([[None, 0]] * 500, "it holds None"),
        ([[1j, 0]] * 500, "it holds a complex"),
        (np.full((500, 2), "1"), "it holds a str"),
        ([[10**400, 0]] * 500, "too large"),
        ([[0, 0]] * 499 + [[0] * 10_000], "its rows differ"),
        ([[0] * 10_000] * 500, r"shape \[10000\], but expected \[2\]"),
        ([[0] * 500] * 2, r"shape \[2, 500\], but expected \[500, 2\]"),
        (range(10**9), r"shape \[1000000000\]"),
        (np.broadcast_to(0, (500, 10**6)), r"shape \[1000000\]"),
        (endless(1), "nested too deep"),
        (endless(500), r"shape \[500, 500"),
    ],
    ids=range(12),
)
def test_what_is_no_such_array_is_refused_before_it_is_expanded(value, cause):
    tracemalloc.start()
    try:
        with pytest.raises(SidelineError, match=cause):
            as_column(value, np.float32, (500, 2), "it")
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
