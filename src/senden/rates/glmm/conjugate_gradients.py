"""Newton's step and draws from the posterior, by one run of conjugate gradients.

The system is (I + SᵀHS) x = b, with H = XᵀWX the sketched Hessian, and 16 right-hand sides are
solved together in SIMD vectors. The first is the gradient, and gives the step. The others are
perturbation samples (Papandreou and Yuille, 2010): with random signs z and e, b = z + SᵀXᵀ√W·e
gives an x with the posterior's covariance, and z − x is what the fit would estimate if z were true.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from zlib import crc32

import numpy as np

from senden._support.arrays import Array, Floats, Ints
from senden._support.jit import kernel
from senden._support.threads import in_threads
from senden.rates.glmm.belief_propagation import Factor
from senden.rates.glmm.gradient import Sketch
from senden.rates.glmm.random_effects import RandomEffects
from senden.rates.glmm.simd import WIDTH, load, store

BLOCKS = 2
"""Of 8 right-hand sides, each block on a thread. More would steady the variances, and take
longer."""
_MAX_STEPS = 300
"""A limit on time. Solves usually take 5 to 20 iterations."""

SIGNS = np.float32(2) * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) - 1
"""Eight signs for each value of a random byte."""


@dataclass(frozen=True)
class Curvature:
    """The Hessian's sketch, from all partitions."""

    index: Ints
    weight: Floats
    seed: Ints
    order: Ints
    """Each row's place among the sketches as they were given."""

    @classmethod
    def of(cls, sketches: Sequence[Sketch]) -> "Curvature":
        """In one order however the log was partitioned, since float32 sums depend on it."""
        columns = zip(*((s.index, s.weight, s.seed) for s in sketches), strict=True)
        index, weight, seed = map(np.concatenate, columns)
        order = np.argsort(index[:, 0].astype(np.uint64) << np.uint64(32) | seed)
        return cls(index.take(order, axis=0), weight[order], seed[order], order)

    def times(self, effects: Floats) -> Floats:
        """For each node, by how much its rows' gradient falls if the nodes move by `effects`."""
        sums = np.zeros(len(effects))
        _multiply(self.index, self.weight, effects, sums)
        return sums

    def noise(self, block: int) -> Floats:
        """Rows by 8: simulated gradients, with the variance that real ones would have."""
        noise: Floats = SIGNS.take((self.seed >> (8 * block)).astype(np.uint8), axis=0)
        noise *= np.sqrt(self.weight)[:, None]
        if block == 0:
            noise[:, 0] = 0
        return noise


def prior_signs(structure: RandomEffects) -> Floats:
    """Blocks by nodes by 8: each sample's z. A component's do not depend on the others."""
    drawn = [np.zeros((BLOCKS, 1), np.uint8)]
    for component, keys in zip(structure.components, structure.keys, strict=True):
        shape, feature, group = astuple(component)
        # This exact text is the seed: any other would change every fit in its last digits.
        seed = f"Layer(shape={shape!r}, feature={feature!r}, group={group!r})"
        rng = np.random.default_rng(crc32(seed.encode()))
        drawn.append(rng.integers(256, size=(BLOCKS, len(keys)), dtype=np.uint8))
    signs: Floats = SIGNS.take(np.concatenate(drawn, axis=1), axis=0)
    signs[0, :, 0] = 0
    return signs


def solve(
    structure: RandomEffects,
    factor: Factor,
    curvature: Curvature,
    gradient: Floats,
    signs: Floats,
    solutions: Floats,
    tolerance: float,
) -> int:
    """Improve `solutions` in place until each residual's energy is below `tolerance`."""
    scale = np.sqrt(factor.prior)
    columns = structure.loading, scale, factor.shrinkage, scale * factor.information
    nodes = np.stack(columns, axis=1, dtype=np.float32)
    tree = structure.parent, structure.last_child, nodes
    solutions[0, :, 0] = 0

    def block(at: int) -> int:
        residual, row_sums, *scratch = (_aligned(len(structure)) for _ in range(5))
        residual[:] = signs[at]
        if at == 0:
            residual[:, 0] = gradient
        _scatter_add(curvature.index, curvature.noise(at), row_sums)
        rows = curvature.index, curvature.weight
        buffers = residual, row_sums, *scratch, np.zeros((5, WIDTH), np.float32)
        return _conjugate(*tree, *rows, tolerance, solutions[at], *buffers)

    return max(in_threads(block, range(BLOCKS)))


def residuals(
    structure: RandomEffects, factor: Factor, curvature: Curvature, solutions: Floats
) -> Floats:
    """Blocks by the sketch's rows by 8: the gradients that each sample's fit leaves, up to sign.

    The first holds what Newton's step will take from the real gradients.
    """
    nodes = np.stack([structure.loading, np.sqrt(factor.prior)] * 2, axis=1, dtype=np.float32)
    left = np.stack([-curvature.noise(at) for at in range(BLOCKS)])
    effects = _aligned(len(structure))
    for at in range(BLOCKS):
        _effects(structure.parent, nodes, solutions[at], effects)
        _add_fit(curvature.index, curvature.weight, effects, left[at])
        left[at, curvature.order] = left[at].copy()
    return left


def draws(structure: RandomEffects, prior: Floats, solutions: Floats) -> Floats:
    """Nodes by perturbation samples: draws of the effects from the posterior, about its mean."""
    nodes = np.stack([structure.loading, np.sqrt(prior)] * 2, axis=1, dtype=np.float32)
    effects = [_aligned(len(structure)) for _ in range(BLOCKS)]
    for block, drawn in zip(solutions, effects, strict=True):
        _effects(structure.parent, nodes, block, drawn)
    return np.concatenate(effects, axis=1)[:, 1:]


def _aligned(rows: int) -> Floats:
    """A zeroed block in which no row straddles two cache lines."""
    raw = np.zeros((rows + 1) * WIDTH, np.float32)
    skip = -raw.ctypes.data % (4 * WIDTH) // 4
    return raw[skip : skip + rows * WIDTH].reshape(rows, WIDTH)


@kernel
def _multiply(index: Array, weight: Array, effects: Array, sums: Array) -> None:
    for row in range(len(index)):
        score = 0.0
        for term in range(index.shape[1]):
            score += effects[index[row, term]]
        for term in range(index.shape[1]):
            sums[index[row, term]] += weight[row] * score


@kernel
def _scatter_add(index: Array, values: Array, sums: Array) -> None:
    for row in range(len(index)):
        value = load(values, row)
        for term in range(index.shape[1]):
            store(sums, index[row, term], load(sums, index[row, term]) + value)


@kernel
def _add_fit(index: Array, weight: Array, effects: Array, values: Array) -> None:
    for row in range(len(index)):
        for term in range(index.shape[1]):
            store(values, row, load(values, row) + weight[row] * load(effects, index[row, term]))


@kernel
def _effects(parent: Array, nodes: Array, z: Array, effects: Array) -> None:
    for j in range(1, len(parent)):
        store(effects, j, nodes[j, 0] * load(effects, parent[j]) + nodes[j, 1] * load(z, j))


@kernel
def _conjugate(
    parent: Array,
    last_child: Array,
    nodes: Array,
    index: Array,
    weight: Array,
    tolerance: float,
    x: Array,
    residual: Array,
    row_sums: Array,
    direction: Array,
    effects: Array,
    message: Array,
    scalars: Array,
) -> int:
    """Conjugate gradients, preconditioned by each term's exact solve.

    Step 0 moves by the warm start `x` itself, to find its residual. `row_sums` arrives holding
    the right side's sums over rows, which the same pass up carries into the residual.
    A large model waits on memory, so each step has one pass up and one down, and no other.
    """
    size, zero = len(parent), load(scalars, 0)
    length, bend, energy, last_energy, carry = 0, 1, 2, 3, 4
    _effects(parent, nodes, x, effects)
    for j in range(size):
        store(direction, j, load(x, j))
        store(x, j, zero)
        store(row_sums, j, zero - load(row_sums, j))
    for step in range(_MAX_STEPS):
        total = load(scalars, bend)
        for row in range(len(index)):
            score = zero
            for term in range(index.shape[1]):
                score = score + load(effects, index[row, term])
            gradient = weight[row] * score
            total = total + gradient * score
            for term in range(index.shape[1]):
                store(row_sums, index[row, term], load(row_sums, index[row, term]) + gradient)
        store(scalars, bend, total)
        for lane in range(WIDTH):
            best = scalars[energy, lane] / (scalars[bend, lane] + 1e-30)
            scalars[length, lane] = best if step else 1.0

        # Eliminating each node from the leaves up also gives the residual's energy.
        stride, total = load(scalars, length), zero
        for j in range(size - 1, 0, -1):
            loading, scale, shrinkage, coupling = nodes[j, 0], nodes[j, 1], nodes[j, 2], nodes[j, 3]
            row_sum, along, up = load(row_sums, j), load(direction, j), parent[j]
            store(row_sums, j, zero)
            store(row_sums, up, load(row_sums, up) + loading * row_sum)
            store(x, j, load(x, j) + stride * along)
            left = load(residual, j) - stride * (along + scale * row_sum)
            store(residual, j, left)
            # A last child is the first to reach its parent, and replaces the old message there.
            below = load(message, j) if last_child[j] else zero
            passed = loading * shrinkage * (below - coupling * left)
            store(message, up, passed if last_child[up] == j else load(message, up) + passed)
            potential = left + scale * below
            store(message, j, potential)
            total = total + shrinkage * potential * potential
        store(scalars, last_energy, load(scalars, energy))
        store(scalars, energy, total)
        done = True
        for lane in range(WIDTH):
            ratio = scalars[energy, lane] / (scalars[last_energy, lane] + 1e-30)
            scalars[carry, lane] = ratio if step else 0.0
            done = done and scalars[energy, lane] <= tolerance
        if done and step:
            return step

        # The pass down leaves each node's effect in `message`, where its children find it.
        store(message, 0, zero)
        kept, total = load(scalars, carry), zero
        for j in range(1, size):
            loading, scale, shrinkage, coupling = nodes[j, 0], nodes[j, 1], nodes[j, 2], nodes[j, 3]
            above = loading * load(message, parent[j])
            innovation = shrinkage * (load(message, j) - coupling * above)
            effect, along = above + scale * innovation, innovation + kept * load(direction, j)
            store(message, j, effect)
            store(direction, j, along)
            store(effects, j, effect + kept * load(effects, j))
            total = total + along * along
        store(scalars, bend, total)
    return _MAX_STEPS
