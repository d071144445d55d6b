"""The mixed model, a delay method and a learner, fitted together to one log as of any time."""

import weakref
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from senden._support.arrays import Floats
from senden.data.events.clicks import Clicks, Rows
from senden.data.features.dataset import Dataset
from senden.data.link import Link
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target
from senden.rates.click_price import click_price, log_price_ratios
from senden.rates.delay.fake_negatives import without_time_features
from senden.rates.delay.methods import check_pairing, delay_method
from senden.rates.derivatives import derivatives
from senden.rates.glmm.case_control import CaseControl, share_of_failures
from senden.rates.glmm.column_screening import doubtful_columns, screen
from senden.rates.glmm.fit import LOOSE, TIGHT, GlmmFitter
from senden.rates.glmm.person_effects import (
    MOST_FITTED_JOINTLY,
    PersonEffects,
    hidden_variance,
    person_effects,
)
from senden.rates.glmm.posterior import Posterior
from senden.rates.glmm.term_selection import starting_terms
from senden.rates.learners.heads import learner_named, stands_alone
from senden.rates.learners.plain import Plain
from senden.rates.level.fit import LagPrior, fit_level
from senden.rates.level.over_time import LevelOverTime
from senden.rates.level.table import ad_days
from senden.rates.offsets import Offsets, offset
from senden.rates.scorer import Scorer

_DATING = ("time", "calendar", "history")
"""The roles that `without_time_features` hides from the other learners."""
_MOST_ROWS_TO_VALIDATE = 200_000
"""On a larger log only the final fit has the level over time, since a second pass over the rows
would add a few percent to the time. Validation then understates the model after an event."""
_LARGE_SHIFT, _ROWS_TO_TELL = 0.02, 10_000
"""After an offset with a larger root mean square, the search for interactions needs a refit first,
which takes time. So many rows of each partition measure it."""


class Trainer:
    """Each fit starts warm from the one before, so fit earlier views first."""

    targets: Partitions[Target]
    """The last fit's rows, as its delay method counts them."""
    judged: Partitions[Target]
    """The last fit's rows with the best estimate of r, which no method or learner alters."""

    def __init__(self, data: Dataset, model: str = "auto", delay: str = "auto") -> None:
        check_pairing(model, delay)
        streams = delay.startswith("fn-")
        self.delay_name, self.delay = delay_method(delay, data)
        features = data.encoder.features
        if streams:
            features = {n: f for n, f in features.items() if f.role not in _DATING}
        user = features.get(data.settings.columns.user or "")
        self._many_people = user if user and user.size > MOST_FITTED_JOINTLY else None
        self._people: PersonEffects | None = None
        features = {n: f for n, f in features.items() if f is not self._many_people}
        terms = starting_terms(features, data.account.conversions / data.weighting.per_conversion)
        # With about one row to an ad, a row's noise cannot be told from the ad's own effect.
        overdispersed = data.log.counts and data.account.rows >= 2 * (data.encoder.ad_count - 1)
        self._omitted = doubtful_columns(features)
        features = {n: f for n, f in features.items() if n not in self._omitted}
        self._omitted_terms = [term for term in terms if term.feature in self._omitted]
        terms = [term for term in terms if term.feature not in self._omitted]
        design_effect = data.weighting.design_effect if data.log.weight else None
        share = share_of_failures(data.account.conversions, data.account.trials)
        plain_clicks = data.link is Link.LOGIT and not data.log.weight and not data.log.trials
        sample = CaseControl(data.parts, share) if plain_clicks and share < 1 else None
        self.fitter = GlmmFitter(
            data.parts, features, data.link, terms, overdispersed, design_effect, sample
        )
        name = "hierarchical" if streams and model == "auto" else model
        # With these the user vouches for the young rows as they stand, or distrusts them.
        self._overrules_lag = delay == "wait" or (delay == "ignore" and not data.has_delays)
        self._offsets = Offsets()
        self._corrects = name in ("auto", "hierarchical")
        # A cycle would keep the log in memory, and on disk.
        self._learner = learner_named(name, weakref.proxy(self))

    @property
    def constant(self) -> float:
        """The overall rate of the rows last fitted, to compare a model with."""
        return self.fitter.link.overall_rate(*self.judged.total(Target.totals))

    def fit(self, view: Dataset, final: bool = True) -> Scorer:
        """An uncalibrated scorer. A fit that is not `final` stops a little short, to save time."""
        fitter, delay, tolerances = self.fitter, self.delay, TIGHT if final else LOOSE
        self._people = None
        delay.prepare(view)
        targets = self.targets = delay.targets(view)  # frees the last fit's
        self.judged = targets if self.delay_name == "curve" else delay.best.targets(view)
        rounds = delay.rounds
        self._admit_columns(targets)
        fitter.fit(targets, LOOSE)
        if self._admit_columns(targets):
            fitter.fit(targets, LOOSE)
        level, fitted_level = (
            self._fit_level(view)
            if final or view.account.rows <= _MOST_ROWS_TO_VALIDATE
            else (None, None)
        )
        prices = log_price_ratios(view)
        price = click_price(prices, fitter.ad_evidence(), view.encoder) if prices else None
        self._offsets, fitted_offsets = Offsets(level, price), Offsets(fitted_level, price)

        def less_offsets(targets: Partitions[Target]) -> Partitions[Target]:
            if not fitted_offsets:
                return targets
            return view.parts.transform(_less_offsets, targets, fitted_offsets, view.link)

        shifted = less_offsets(targets)
        if price or (fitted_level and view.parts.total(_excess_shift, fitted_level) > 0):
            fitter.fit(shifted, LOOSE)
        changed = fitter.search(shifted)
        for left in reversed(range(rounds)):
            delay.rates = self.scores().lazily(view.link.rate)
            targets = delay.targets(view)
            fitter.fit(less_offsets(targets), LOOSE if left else tolerances)
        if not rounds and (final or changed):
            fitter.fit(shifted, tolerances)
        if prices and price:  # the first fit's variance components still held the prices' part
            refitted = click_price(prices, fitter.ad_evidence(), view.encoder)
            price = replace(price, variance=refitted.variance)
        self.targets = targets
        if self._many_people:
            noise = fitter.variance_function.dispersion
            self._people = person_effects(
                view.parts, targets, self.scores(), self._many_people, view.link, noise
            )
        seen = delay.recorded
        seen = without_time_features(seen) if delay.half_life else seen
        if self._corrects:
            head = self._learner.fit(seen, targets, self.scores(), final)
        else:
            head = self._learner.fit(seen, less_offsets(targets), fitter.scores(), final)
        parts = view.settings, view.schema, view.clock, view.encoder, view.link
        fitted = self.posterior(), head, delay.delay_distribution(), delay.output()
        alone = stands_alone(head)
        scorer = Scorer(*parts, *fitted, alone, level, price=price, head_lacks_offsets=alone)
        hidden = hidden_variance(view, targets, self.scores, scorer.posterior) if final else None
        return replace(scorer, person_variance=hidden)

    def scores(self, without: Collection[str] = ()) -> Partitions[Floats]:
        """Every row's score by the mixed model, with its offsets."""
        scores = self.fitter.scores(without)
        if (people := self._people) and people.column not in without:
            scores = self.fitter.parts.lazily(_with_people, scores, people.column, people.effect)
        offsets = self._offsets
        return self.fitter.parts.lazily(_with_offsets, scores, offsets) if offsets else scores

    def forgo_trees(self) -> None:
        self._learner = Plain()

    def complete(self) -> Partitions[Floats]:
        """The scores, once the last fit has been brought from its sample to all rows."""
        self.fitter.complete()
        return self.scores()

    def _admit_columns(self, targets: Partitions[Target]) -> bool:
        """Give terms to the omitted columns that the residuals call for. Says whether any did."""
        if not self._omitted:
            return False
        fitter = self.fitter
        scores = (
            fitter.scores() if fitter.started else float(fitter.link.score(np.array(self.constant)))
        )
        residuals = targets.lazily(_residuals, scores, fitter.link)
        passed = screen(fitter.parts, residuals, fitter.features, list(self._omitted.values()))
        if admitted := {name: self._omitted.pop(name) for name in passed}:
            fitter.add(admitted, [term for term in self._omitted_terms if term.feature in admitted])
        return bool(passed)

    def posterior(self) -> Posterior:
        posterior = self.fitter.posterior()
        return self._people.added_to(posterior) if self._people else posterior

    def _fit_level(self, view: Dataset) -> tuple[LevelOverTime | None, LevelOverTime | None]:
        """The level, and the same with any lag that the targets lack, which is the fit's offset.

        The expected counts have the mixed model's effects of ads and contexts, so that a change
        in the mix of traffic is not taken for a change in the level.
        """
        if not view.encoder.calendar:
            return None, None
        dating = [f.name for f in self.fitter.features.values() if f.role in ("time", "history")]
        rates = self.fitter.scores(without=dating).lazily(view.link.rate)
        targets, lag = self.judged, self.delay.best.lag_prior
        if self._overrules_lag:
            targets, lag = self.delay.targets(view), LagPrior()
        cells, phi = ad_days(view, targets, rates), self.fitter.variance_function.phi
        fit = fit_level(cells, view.encoder, view.clock, view.settings.calendar, lag, phi)
        if fit is None:
            return None, None
        return fit.level, replace(fit.level, shift=fit.level.shift + fit.lag_shift)


def _residuals(target: Target, scores: Floats | float, link: Link) -> tuple[Floats, Floats]:
    return derivatives(link, scores + np.zeros(len(target.trials)), target)


def _less_offsets(clicks: Clicks, target: Target, offsets: Offsets, link: Link) -> Target:
    return offset(target, offsets.at(clicks)[0], link)


def _excess_shift(clicks: Clicks, level: LevelOverTime) -> float:
    some = slice(None, None, len(clicks) // _ROWS_TO_TELL + 1)
    shift = level.at(Rows(clicks.time, clicks.day, clicks.codes, {}).take(some))[0]
    return float(clicks.trials[some] @ (shift**2 - _LARGE_SHIFT**2)) * some.step


def _with_offsets(clicks: Clicks, scores: Floats, offsets: Offsets) -> Floats:
    return scores + offsets.at(clicks)[0]


def _with_people(clicks: Clicks, scores: Floats, column: str, effect: Floats) -> Floats:
    return scores + effect[clicks.codes[column]]
