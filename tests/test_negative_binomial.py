import numpy as np
import pytest
from scipy.stats import nbinom

from senden._support.negative_binomial import quantiles


@pytest.mark.parametrize("probability", [0.05, 0.95])
def test_quantiles_agree_with_scipy(probability):
    rng = np.random.default_rng(0)
    mean = 10 ** rng.uniform(-9, 10, 300)
    ratio = 1.0001 + rng.choice([0, 0.5, 30], 300) + mean * 10 ** rng.uniform(-7, 0.5, 300)
    found = quantiles(probability, mean, ratio)
    true, summed = nbinom.ppf(probability, mean / (ratio - 1), 1 / ratio), mean <= 10_000
    assert (found == true)[summed].all()
    assert (np.abs(found - true) <= 1 + 0.02 * np.sqrt(mean * ratio)).all()
