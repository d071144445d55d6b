"""Fitting the mixed model: ascent of `objective`, in which no step is kept that lowers it.

A row's score includes `mean_correction · variance`, so the fit is to posterior mean rates, not
modes. Predicted totals then match observed ones on nodes with few rows too.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from senden._support.arrays import Floats
from senden.data.events.clicks import Clicks
from senden.data.link import Link
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target
from senden.rates.glmm import (
    conjugate_gradients,
    starts,
    term_selection,
    unseen,
    variance_components,
)
from senden.rates.glmm.belief_propagation import sum_from_root
from senden.rates.glmm.case_control import CaseControl
from senden.rates.glmm.covariance import Covariance
from senden.rates.glmm.design import build_design
from senden.rates.glmm.gradient import Point, Sums, take_pass
from senden.rates.glmm.index import Index
from senden.rates.glmm.newton import Backtracking, Newton
from senden.rates.glmm.node_lookup import Unseen
from senden.rates.glmm.objective import Iterate, Objective
from senden.rates.glmm.passes import Passes
from senden.rates.glmm.posterior import AdEvidence, Posterior
from senden.rates.glmm.random_effects import Features, RandomEffects, Term, VarianceComponent
from senden.rates.glmm.variance_function import FIRST_GUESS, ResidualSums, VarianceFunction

_LEVERAGE_LIMIT, _SAMPLED_LEVERAGE_LIMIT = 0.04, 0.08
"""The leverage for which one row of the Hessian's sketch stands. Less gives truer steps, and slower
solves."""
_LEAST_SKETCH = 20_000
"""Rows of the sketch for a model of few parameters, whose solves are cheap anyway."""
_MAX_STEPS, _SHORTEST_STEP = 100, 1e-4
"""A fit that reaches either is recorded as not converged."""
_LEAST_TO_SEARCH = 100
"""With less Fisher information, about as many conversions, one keen customer looks like an
interaction."""


@dataclass(frozen=True)
class Tolerances:
    """How close to the optimum a fit must come."""

    step: float = 0.03
    """The last step's squared length in standard errors, per effective degree of freedom."""
    gain: float = 1.5
    """The log likelihood still to be had from better variances."""
    solve: float = 0.0005
    """The error left by conjugate gradients, in the units of `step`."""
    sampled: bool = False
    """Whether the fit may be to the fitter's case-control sample, if it has one."""


LOOSE, TIGHT = Tolerances(0.3, 12.0, 0.004, sampled=True), Tolerances()
"""For a fit that a search or another fit will follow, and for the one that ships."""


class GlmmFitter:
    """The state of a fit. Each call of `fit` starts warm from the one before.

    `overdispersed` says whether to estimate a variance function for counts. `design_effect` is
    that of the log's sampling weights, if it has any. Loose fits and searches use `sample`.
    """

    def __init__(
        self,
        parts: Partitions[Clicks],
        features: Features,
        link: Link,
        terms: Sequence[Term],
        overdispersed: bool = False,
        design_effect: float | None = None,
        sample: CaseControl | None = None,
    ) -> None:
        self.parts, self.features, self.link = parts, features, link
        self._sample = sample
        self._sampled_from: Partitions[Target] | None = None
        self.converged = False
        self._overdispersed = overdispersed
        self._intercept: float | None = None
        self.variance_function = FIRST_GUESS if overdispersed else VarianceFunction()
        self._design_effect = design_effect
        if design_effect:
            self.variance_function = VarianceFunction.sampled(design_effect)
        self._mean_correction, self._edf, self._intercept_offset = 0.5, 0.0, 0.0
        self._resumed: Posterior | None = None
        self._stored_variance: Floats | None = None
        """Of a resumed model, until a pass has given the weights that it lacks."""
        self._findings = term_selection.Findings({}, set(), {})
        self._lay_out(build_design(terms, parts, features))

    def _lay_out(self, structure: RandomEffects, carried_gradient: Floats | None = None) -> None:
        self.structure = structure
        self._passes = Passes(self.parts, self._sample, structure, self.features)
        medians = np.array(
            [variance_components.prior_median(v, self.features) for v in structure.components]
        )
        self._newton = Newton(
            structure,
            Objective(
                variance_components.Hyperprior(medians), self._mean_correction, carried_gradient
            ),
        )
        innovations, weights = np.zeros((2, len(structure)))
        self._at = Iterate(
            innovations, Covariance(structure, medians, weights), np.zeros(len(medians))
        )
        self._proposal: Covariance | None = None
        """The variance components and the overlap that the next step will try."""
        self._statistics: variance_components.VarianceStatistics | None = None
        self._last: tuple[Partitions[Target], Sums] | None = None
        """The last fit's targets, and its pass at the iterate that it ended on."""
        self._reported: unseen.Means | None = None
        self._posterior: Posterior | None = None

    @property
    def started(self) -> bool:
        return self._intercept is not None

    @property
    def index(self) -> Partitions[Index]:
        """Of all rows."""
        return self._passes.index()

    def resume(
        self,
        old: Posterior,
        structure: RandomEffects,
        innovations: Floats,
        variance: Floats,
        carried_gradient: Floats,
    ) -> None:
        """Start at `old`, laid out on `structure`, and keep its variance components.

        `carried_gradient` is the gradient, in the innovations, of the rows that are no longer at
        hand.
        """
        self._resumed, self._intercept, self._mean_correction, self.variance_function = (
            old,
            old.intercept,
            old.mean_correction,
            old.variance_function,
        )
        self._lay_out(structure, carried_gradient)
        weights = np.ones(len(structure))  # so that no period counts as unseen at the start
        covariance = Covariance(structure, old.component_variance, weights)
        self._at = Iterate(
            innovations * (structure.relative_variance > 0), covariance, self._at.edf
        )
        self._stored_variance, self._edf = variance, float(np.count_nonzero(innovations)) / 10

    def fit(self, targets: Partitions[Target], tolerances: Tolerances = TIGHT) -> None:
        conversions, exposure = targets.total(Target.totals)
        self._sampled_from = targets if self._sample and tolerances.sampled else None
        targets = self._passes.enter(targets, tolerances.sampled)
        if self._intercept is None:
            self._start(targets, self.link.overall_rate(conversions, exposure))
        if (variance := self._stored_variance) is not None:
            sums = self._pass(targets, self._at.innovations, variance)
            self._at = starts.from_variances(self._at, variance, sums, self._mean_correction)
        self.converged, sums = self._ascend(targets, tolerances)
        self._last, self._reported, self._stored_variance = (targets, sums), None, None
        self._posterior = None
        if self._overdispersed:
            self._intercept_offset, self.variance_function = (
                0.0,
                replace(self.variance_function, outlier_shift=0.0),
            )
            residual_sums, overdispersion = (
                ResidualSums(*sums.residual_sums),
                self.variance_function.dispersion / self.variance_function.phi,
            )
            if conversions and (
                overdispersion > 1.02 or abs(residual_sums.downweighted) > conversions / 1000
            ):
                self._keep_total(residual_sums, conversions)

    def complete(self) -> None:
        """If the last fit was to the sample, go on to all rows."""
        if self._sampled_from is not None:
            self.fit(self._sampled_from, replace(LOOSE, sampled=False))

    def _start(self, targets: Partitions[Target], rate: float) -> None:
        self._mean_correction = 0.5 - rate if self.link is Link.LOGIT else 0.5
        self._newton.objective = replace(
            self._newton.objective, mean_correction=self._mean_correction
        )
        self._intercept, nothing = (
            float(self.link.score(np.array(rate))),
            np.zeros(len(self.structure)),
        )
        odds = rate / (1 - rate) / sample.share if (sample := self._passes.on) else 0.0
        self._at = starts.from_constant(self._at, self._pass(targets, nothing, nothing), odds)
        covariance = self._at.covariance
        self._edf = float(covariance.weights @ covariance.variance)
        self._intercept -= self._mean_correction * self._edf / max(covariance.information, 1.0)

    def _ascend(self, targets: Partitions[Target], tolerances: Tolerances) -> tuple[bool, Sums]:
        """Whether it converged, and the pass at the last iterate that was kept.

        A step moves the effects, their covariance and the variance components together. If it
        fails, it is tried again without the components, and then as `Backtracking` says. The
        variance function of counts is estimated by moments, between steps.
        """

        def pass_at(at: Iterate) -> Sums:
            return self._pass(targets, at.innovations, at.covariance.variance)

        objective = self._newton.objective
        scoring, plan = variance_components.Scoring(objective.hyperprior), Backtracking()
        sums = self._last[1] if self._last and self._last[0] is targets else pass_at(self._at)
        for steps in range(_MAX_STEPS):
            proposal, self._proposal = self._proposal, None
            covariance = (proposal or self._at.covariance).towards(sums.nodes[:, 1], plan.share)
            # The step from a sample's fit is long, and is never the last.
            error = self._solve_error(LOOSE if self._sample and not steps else tolerances)
            step = self._newton.step(self._at, sums, covariance, plan.length, error)
            self._edf = float(step.to.edf.sum())
            after = pass_at(step.to)
            if kept := objective.gain((self._at, sums), (step.to, after)) >= 0:
                self._at, sums = step.to, after
            if proposal is not None:
                scoring.judge(kept)
                if not kept:
                    continue
            self._statistics, edf = step.statistics, max(self._edf, 10)
            if plan.judge(kept, small=step.size < tolerances.step * edf):
                self._proposal, gain = self._propose(scoring, step.statistics)
                if (
                    self._overdispersed
                    and step.size < edf
                    and self._estimate_variance_function(sums)
                ):
                    sums = pass_at(self._at)
                elif plan.settled and gain < tolerances.gain * (1 + steps / 4 + edf / 3000):
                    return True, sums
            elif plan.length < _SHORTEST_STEP:
                break
        return False, sums

    def _propose(
        self,
        scoring: variance_components.Scoring,
        statistics: variance_components.VarianceStatistics,
    ) -> tuple[Covariance, float]:
        now = self._at.covariance
        component_variance, gain = now.component_variance, 0.0
        if not self._resumed:
            component_variance, gain = scoring.propose(component_variance, statistics)
        overlap = now.overlap_for(float(statistics.expected.sum()))
        return replace(now, component_variance=component_variance, overlap=overlap), gain

    def _estimate_variance_function(self, sums: Sums) -> bool:
        """Says whether it has changed enough to matter."""
        improved = self.variance_function.improved(ResidualSums(*sums.residual_sums))
        if self._design_effect:
            improved = VarianceFunction.sampled(max(improved.dispersion, self._design_effect))
        if changed := not improved.near(self.variance_function):
            self.variance_function = improved
        return changed

    def _keep_total(self, residual_sums: ResidualSums, conversions: float) -> None:
        """Offset the intercept so that the predicted total is the observed one, which a negative
        binomial or robust fit does not ensure."""
        self._intercept_offset = float(np.log(conversions / residual_sums.expected))
        trusted = max(conversions - residual_sums.downweighted, conversions / 100)
        self.variance_function = replace(
            self.variance_function, outlier_shift=float(np.log(conversions / trusted))
        )

    def _pass(self, targets: Partitions[Target], innovations: Floats, variance: Floats) -> Sums:
        return self._passes.total(take_pass, targets, self._point(innovations, variance))

    def _point(self, innovations: Floats, variance: Floats) -> Point:
        sample = self._passes.on
        most = _SAMPLED_LEVERAGE_LIMIT if sample else _LEVERAGE_LIMIT
        limit = min(most, max(self._edf, 1.0) / _LEAST_SKETCH)
        effect = sum_from_root(self.structure, innovations) + self._mean_correction * variance
        nodes = np.stack([effect, variance], axis=1)
        share = sample.share if sample else 1.0
        settings = self.variance_function, limit, share, self._overdispersed
        return Point(self.link, self._intercept or 0.0, nodes, *settings)

    def _solve_error(self, tolerances: Tolerances) -> float:
        return tolerances.solve * max(self._edf, 1.0)

    def search(self, targets: Partitions[Target]) -> bool:
        """Add the interactions that the residuals show. Says whether any are left to be fitted."""
        candidates = term_selection.candidates(
            self.structure.terms, self.features, term_selection.strengths(self._at)
        )
        added = self._select([c for c in candidates if c not in self._findings.faint], targets)
        if added and (deferred := self._findings.deferred):
            self.fit(targets, LOOSE)
            return self._select(deferred, targets)
        return added

    def _select(self, components: Sequence[VarianceComponent], targets: Partitions[Target]) -> bool:
        innovations, covariance = self._at.innovations, self._at.covariance
        if not components or covariance.information < _LEAST_TO_SEARCH:
            return False
        targets = self._passes.enter(targets, sampled=True)
        tests, point = (
            term_selection.ScoreTests.of(components, self.features),
            self._point(innovations, covariance.variance),
        )
        cells = self._passes.total(term_selection.take_test_pass, targets, point, tests)
        curvature = conjugate_gradients.Curvature.of(cells.sums.sketches)
        gradients, weights = cells.sums.nodes.T
        covariance = replace(covariance, weights=weights)
        self._newton.solve(innovations, covariance, curvature, gradients, self._solve_error(TIGHT))
        residuals = conjugate_gradients.residuals(
            self.structure, covariance.factor, curvature, self._newton.solutions
        )
        found = term_selection.discoveries(
            tests, cells, residuals, self.features, covariance.information
        )
        self._posterior = None
        self._findings = self._findings.followed_by(found)
        if found.passed:
            terms = term_selection.extended(self.structure.terms, list(found.passed), self.features)
            information = {
                c: term_selection.cell_information(c, tests, cells) for c in found.passed
            }
            self._extend(terms, found.passed, information)
        return bool(found.passed)

    def add(self, features: Features, terms: Sequence[Term]) -> None:
        """Features that the model lacks, with their terms."""
        self.features = {**self.features, **features}
        terms = [*self.structure.terms, *terms]
        if self._intercept is None:
            self._lay_out(build_design(terms, self.parts, self.features))
        else:
            self._extend(terms, {}, {})

    def _extend(
        self,
        terms: Sequence[Term],
        found: dict[VarianceComponent, float],
        information: dict[VarianceComponent, Floats],
    ) -> None:
        old, was, solutions = self.structure, self._at, self._newton.solutions
        proposed = self._proposal or was.covariance
        self._lay_out(structure := build_design(terms, self.parts, self.features, old))
        medians = zip(structure.components, self._newton.objective.hyperprior.medians, strict=True)
        guesses = np.array([found.get(component, variance / 4) for component, variance in medians])
        self._at = starts.from_smaller(was, structure, guesses, information, self._mean_correction)
        for component, variance in zip(old.components, proposed.component_variance, strict=True):
            guesses[structure.number[component]] = variance
            self._newton.solutions[:, structure.nodes(component)] = solutions[
                :, old.nodes(component)
            ]
        covariance = self._at.covariance
        self._proposal = replace(covariance, component_variance=guesses, overlap=proposed.overlap)

    def scores(self, without: Collection[str] = ()) -> Partitions[Floats]:
        """The score of every row's mean rate, hidden rows included, `without` these features."""
        if self._intercept is None:
            return self._passes.scores(np.zeros(len(self.structure)), 0.0)
        variance = self._stored_variance
        variance = self._at.covariance.variance if variance is None else variance
        effect = (self._means().nodes + self._mean_correction * variance).astype(np.float32)
        for component in self.structure.components:
            if component.feature in without:
                effect[self.structure.nodes(component)] = 0
        return self._passes.scores(effect, self._intercept + self._intercept_offset)

    def ad_evidence(self) -> AdEvidence:
        """At the end of the last fit."""
        assert self._last is not None
        structure, ads = self.structure, self.structure.ads
        gradient, weight = self._last[1].nodes[ads].T
        effect = sum_from_root(structure, self._at.innovations)[ads]
        response = effect + gradient / np.maximum(weight, 1e-12)
        variances = self._at.covariance.component_variance[1 : len(structure.terms[0].components)]
        return AdEvidence(np.r_[0, response], np.r_[0, weight], variances)

    def posterior(self) -> Posterior:
        self._posterior = self._posterior or self._summarise()
        return self._posterior

    def _summarise(self) -> Posterior:
        covariance, old = self._at.covariance, self._resumed
        variances = (
            covariance.variance,
            covariance.parent_coefficient,
            covariance.conditional_variance(covariance.overlap),
        )
        mean, variance, coefficient, conditional = (
            c.astype(np.float32) for c in (self._means().nodes, *variances)
        )
        fitted = dict(zip(self.structure.components, covariance.component_variance, strict=True))
        omitted = term_selection.omitted_variance(self._findings.estimates, fitted, self.features)
        return Posterior(
            self.structure,
            (self._intercept or 0.0) + self._intercept_offset,
            covariance.component_variance,
            mean,
            variance,
            coefficient,
            conditional,
            mean_correction=self._mean_correction,
            variance_function=self.variance_function,
            converged=self.converged,
            unseen=old.unseen if old else self._unseen(),
            omitted_variance=old.omitted_variance if old else omitted,
        )

    def _means(self) -> unseen.Means:
        if self._reported is None:
            # A resumed model's effects were corrected when it was trained.
            link = None if self._resumed else self.link
            self._reported = unseen.means(
                self._at, self.features, self._mean_correction, self._intercept or 0, link
            )
        return self._reported

    def _unseen(self) -> Unseen | None:
        if self._last is None or self._statistics is None:
            return None
        covariance, hyperprior = self._at.covariance, self._newton.objective.hyperprior
        draws = conjugate_gradients.draws(self.structure, covariance.prior, self._newton.solutions)
        extra = unseen.uncancelled(covariance, draws, self._last[1].sketches)
        variance = variance_components.posterior_means(
            covariance.component_variance, self._statistics, hyperprior
        )
        shift = self._means().shifts + self._mean_correction * extra
        return Unseen(variance + extra, shift, unseen.walked(covariance, self.features))
