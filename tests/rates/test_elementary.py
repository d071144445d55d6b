import math

import numpy as np
import pytest

from senden.rates.elementary import exp, log1p


def test_exp_agrees_with_the_c_library():
    points = [*np.random.default_rng(0).uniform(-30, 30, 2000), 0.0, -700.0, 700.0]
    assert [exp(x) for x in points] == pytest.approx([*map(math.exp, points)], rel=1e-11, abs=0)
    assert math.isnan(exp(math.nan))


def test_log1p_agrees_with_the_c_library():
    sizes = np.exp(np.random.default_rng(0).uniform(-40, 0, 1000))
    points = [*sizes, *-sizes, *1 / sizes, *np.linspace(-0.99, 3, 1000), 2**-53 - 1, 0.0]
    assert [log1p(x) for x in points] == pytest.approx([*map(math.log1p, points)], rel=1e-11, abs=0)
