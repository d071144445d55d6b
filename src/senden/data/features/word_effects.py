"""Learning what each word does to the rate, from the log summed by ad and text.

    conversions ~ negative binomial(μ, α),    log μ = log trials + c + Σ weights of the text's terms
                                                      + effects of the wider levels and the period

Each block of effects (single tokens, pairs, each level, periods) has a normal prior whose variance
is learned, so words that say nothing get no weight. The other effects only keep a campaign's or a
season's rate from being credited to its words, and are then discarded.

The mixed model takes the sum of a text's weights as one numeric feature, and learns how far to
trust it. For that, a known text's sum must look like a new one's, so it is cross-fitted: its
weights come from the other folds' texts, and only from the days before validation starts.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import LinearOperator, cg

from senden._support.arrays import Floats, Ints, sum_by
from senden._support.threads import one_blas_thread
from senden.data.events.clicks import Clicks
from senden.data.features.encoder import Encoder
from senden.data.features.labels import vocabulary
from senden.data.features.words import STEPS, WordScores, score_codes, terms_of
from senden.data.partitions import Partitions

_FOLDS, _PERIODS = 5, 16
"""More of either are a little more exact, and slower."""
_GROUPS_FOR_FOLDS = 40
"""The widest level with this many nodes stays whole within folds. Its texts share their topic."""
_MAX_CELLS = 100_000
"""The largest pairs of ad and text that are fitted. More teach rarer words, and cost time."""
_STEPS, _WARM_STEPS, _PROBES = 12, 3, 2
"""Newton steps from nothing and from a neighbouring fit, and simulated logs for the variances."""
_CG_STEPS = 30
"""For each Newton step. The next one goes on from there, so more would mostly cost time."""
_LONGEST_STEP = 1.5
"""In log rate. Longer Newton steps overshoot."""
_START_VARIANCE, _INTERCEPT_VARIANCE = 0.1**2, 3.0**2


@dataclass(frozen=True)
class _TextCells:
    """Trials, conversions and the sum of the trials' days, by `text` and `ad`."""

    frame: pl.DataFrame

    def __add__(self, other: "_TextCells") -> "_TextCells":
        return _TextCells(_summed(pl.concat([self.frame, other.frame])))


def _summed(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.group_by("text", "ad").sum()


def _cells(clicks: Clicks, encoder: Encoder, column: str, until: int | None) -> _TextCells:
    clicks = clicks if until is None else clicks.as_of(until)
    trials = clicks.trials.astype(np.float64)
    columns = {
        "text": encoder.label_codes(clicks, column).astype(np.int64),
        "ad": encoder.ads(clicks).astype(np.int64),
        "trials": trials,
        "conversions": clicks.conversions.astype(np.float64),
        "days": trials * clicks.day,
    }
    return _TextCells(_summed(pl.DataFrame(columns)))


@dataclass(frozen=True)
class _Regression:
    """Cells by effects. The terms come first, and the intercept, a block of its own, last."""

    design: csr_array
    block: Ints
    conversions: Floats
    expected: Floats
    """At the log's overall rate."""


@dataclass(frozen=True)
class _WordFit:
    effects: Floats
    variances: Floats
    alpha: float


def word_scores(
    parts: Partitions[Clicks], encoder: Encoder, column: str, validated_from: int | None
) -> WordScores | None:
    """None if no term occurs in two texts, or nothing converts."""
    texts = encoder.vocabulary(column)
    cells = parts.total(_cells, encoder, column, None).frame.filter(pl.col("trials") > 0)
    cells = cells.sort("trials", "text", "ad", descending=True)
    nodes = _nodes(encoder, cells["ad"].to_numpy())
    fold = _folds(cells["text"].to_numpy(), nodes, texts.size)
    cells, nodes = cells.head(_MAX_CELLS), [node[:_MAX_CELLS] for node in nodes]

    found, text = terms_of(texts.labels), cells["text"].to_numpy()
    fitted = found.filter(np.isin(found["text"].to_numpy() + 1, text))["term"]
    terms = vocabulary(fitted.filter(fitted.is_duplicated()))
    if terms.size == 1 or not cells["conversions"].sum():
        return None
    places = found["text"].to_numpy() + 1, terms.codes(found["term"])
    has_term = csr_array((1.0 * (places[1] > 0), places), (texts.size, terms.size))
    is_pair = np.r_[False, terms.labels.str.contains(" ", literal=True).to_numpy()]
    worded = sum_by(places[0], None, texts.size) > 0

    whole = earlier = _regression(cells, has_term, is_pair, nodes)
    final = before = _fit(whole, None, _STEPS, learns=True)
    if validated_from is not None:
        known = parts.total(_cells, encoder, column, validated_from).frame
        known = cells[["text", "ad"]].join(known, ["text", "ad"], "left", maintain_order="left")
        conversions, trials = known["conversions"].to_numpy(), known["trials"].to_numpy()
        rate = (conversions.sum() + 0.5) / (trials.sum() + 1)
        earlier = replace(whole, conversions=conversions, expected=trials * rate)
        before = _fit(earlier, None, _STEPS, learns=True)

    def centred(fit: _WordFit) -> tuple[Floats, float]:
        sums = has_term @ fit.effects[: terms.size]
        centre = float(sums[worded].mean())
        return (sums - centre) * worded, centre

    scores = np.zeros(texts.size)
    for held in range(_FOLDS):
        kept = fold[text] != held
        rest = replace(
            earlier, conversions=earlier.conversions * kept, expected=earlier.expected * kept
        )
        fit = _fit(rest, before, _WARM_STEPS, learns=False)
        scores = np.where(fold == held, centred(fit)[0], scores)
    step = max(float(np.abs(scores).max()), 1e-3) / STEPS
    weights = final.effects[: terms.size].astype(np.float32)
    return WordScores(terms, weights, centred(final)[1], step, score_codes(scores, step))


def _nodes(encoder: Encoder, ads: Ints) -> list[Ints]:
    """Each cell's node on each level, the widest first."""
    nodes = [ads]
    for level in reversed(encoder.levels[1:]):
        nodes.insert(0, level.parents[nodes[0]])
    return nodes


def _folds(text: Ints, nodes: list[Ints], size: int) -> Ints:
    """Each text's fold: that of the group in which it ran most."""
    groups = next((node for node in nodes if node.max() >= _GROUPS_FOR_FOLDS), text)
    fold_of = np.random.default_rng(0).permutation(int(groups.max()) + 1) % _FOLDS
    texts, largest = np.unique(text, return_index=True)
    fold = np.zeros(size, np.int64)
    fold[texts] = fold_of[groups[largest]]
    return fold


def _regression(
    cells: pl.DataFrame, has_term: csr_array, is_pair: Ints, nodes: list[Ints]
) -> _Regression:
    text, trials, conversions = (cells[n].to_numpy() for n in ("text", "trials", "conversions"))
    day = np.rint(cells["days"].to_numpy() / trials)
    period = np.quantile(day, np.arange(1, _PERIODS) / _PERIODS).searchsorted(day)
    blocks, sizes = [has_term[text]], []
    for codes in (*nodes, text, period):
        labels, codes = np.unique(codes, return_inverse=True)
        if 1 < len(labels) < 0.7 * len(cells):  # one effect to a cell is α's part
            blocks.append(csr_array((np.ones(len(cells)), (np.arange(len(cells)), codes))))
            sizes.append(len(labels))
    design = hstack([*blocks, csr_array(np.ones((len(cells), 1)))], "csr")
    block = np.r_[is_pair, np.repeat(np.arange(len(sizes) + 1) + 2, [*sizes, 1])]
    return _Regression(design, block, conversions, trials * conversions.sum() / trials.sum())


def _fit(data: _Regression, start: _WordFit | None, steps: int, learns: bool) -> _WordFit:
    """Fisher scoring of the effects. With `learns`, each step also moves the variances and α.

    Those move by MacKay's rule: by the ratio of the fitted effects' sum of squares to its mean
    over logs that are simulated from the present fit.
    """
    design, block, rng = data.design, data.block, np.random.default_rng(0)
    variances = np.r_[np.full(block[-1], _START_VARIANCE), _INTERCEPT_VARIANCE]
    fit = start or _WordFit(np.zeros(len(block)), variances, _START_VARIANCE)
    noise, draws = (rng.standard_normal((size, _PROBES * learns)) for size in design.shape)
    squares = design.power(2)
    solved: Floats = np.zeros((len(block), 1 + _PROBES * learns))
    for _ in range(steps):
        prior, linear = fit.variances[block], design @ fit.effects
        mean = data.expected * np.exp(linear)
        weight = mean / (1 + fit.alpha * mean)
        gradient = (data.conversions - mean) / (1 + fit.alpha * mean)
        simulated = weight[:, None] * (design @ (np.sqrt(prior)[:, None] * draws))
        responses = np.c_[gradient + weight * linear, simulated + np.sqrt(weight)[:, None] * noise]
        scale = (squares.T @ weight + 1 / prior) ** -0.5
        solved = _solve(design, weight, prior, scale, responses, solved)
        change = solved[:, 0] - fit.effects
        length = _LONGEST_STEP / np.abs((design @ change)[mean > 0]).max(initial=_LONGEST_STEP)
        fit = replace(fit, effects=fit.effects + length * change)
        if learns:
            fitted = np.array([sum_by(block, column**2 / prior, 0) for column in solved.T])
            residual = np.square(responses - weight[:, None] * (design @ solved)).sum(axis=0)
            variances = np.minimum(fit.variances * _ratio(fitted), _INTERCEPT_VARIANCE)
            alpha = min(fit.alpha * float(_ratio(residual * fit.alpha)), _INTERCEPT_VARIANCE)
            fit = _WordFit(fit.effects, np.r_[variances[:-1], _INTERCEPT_VARIANCE], alpha)
    return fit


def _ratio(squares: Floats) -> Floats:
    """The real log's over the simulated ones' mean. One effect's worth of prior steadies it."""
    ratio: Floats = np.clip((squares[0] + 1) / (squares[1:].mean(axis=0) + 1), 0.2, 5)
    return ratio


def _solve(
    design: csr_array,
    weight: Floats,
    prior: Floats,
    scale: Floats,
    responses: Floats,
    start: Floats,
) -> Floats:
    """(XᵀWX + 1/prior)⁻¹ Xᵀ responses, by conjugate gradients. `scale` preconditions them."""
    scales = scale[:, None]

    def hessian_times(flat: Floats) -> Floats:
        effects = scales * flat.reshape(start.shape)
        product = design.T @ (weight[:, None] * (design @ effects)) + effects / prior[:, None]
        return np.ravel(scales * product)

    operator = LinearOperator((start.size, start.size), hessian_times, dtype=float)
    wanted = np.ravel(scales * (design.T @ responses))
    with one_blas_thread():
        found = cg(operator, wanted, np.ravel(start / scales), rtol=1e-3, maxiter=_CG_STEPS)[0]
    return np.asarray(scales * found.reshape(start.shape))
