from types import SimpleNamespace

import numpy as np
import pytest

from senden.allocation.posterior_draws import Normals, _Sources


class Structure(SimpleNamespace):
    def __len__(self):
        return len(self.parent)


def test_draws_keep_the_covariance_of_the_ancestors_that_they_skip():
    parent, given = np.array([0, 0, 1, 2, 2, 3, 5, 6, 0, 8, 1]), np.array([7, 4, 5, 9, 7])
    variance, coefficient = np.random.default_rng(0).uniform(0.5, 1.1, (2, len(parent)))
    sources = object.__new__(_Sources)
    sources._normals = Normals(0)
    sources._posterior = SimpleNamespace(
        structure=Structure(parent=parent),
        conditional_variance=variance,
        parent_coefficient=coefficient,
    )
    table, row = sources._tree(given, 4096)

    loadings = np.diag(np.sqrt(variance))
    for node in range(1, len(parent)):
        loadings[node] += coefficient[node] * loadings[parent[node]]
    assert len(table) == 6
    assert np.cov(table[row]) == pytest.approx(loadings[given] @ loadings[given].T, abs=0.1)
