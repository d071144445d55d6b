"""The choice of learner, and the heads that learners fit."""

from importlib.util import find_spec
from typing import Literal, Protocol, get_args

from senden._support.arrays import Floats
from senden._support.errors import InputError, suggestion
from senden.data.features.dataset import Dataset
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target
from senden.rates.glmm.posterior import Posterior
from senden.rates.learners.logistic.head import LinearHead
from senden.rates.learners.neural.head import NeuralHead
from senden.rates.learners.plain import Plain, PlainHead
from senden.rates.learners.trees.head import BlendedHead, BoostedHead, TreesHead

LearnerName = Literal["auto", "hierarchical", "logistic", "lightgbm", "neural"]

Head = PlainHead | BoostedHead | BlendedHead | LinearHead | TreesHead | NeuralHead
"""`score(rows, encoder, glmm_score)` gives the rows' scores from the mixed model's."""


def stands_alone(head: Head) -> bool:
    """Whether the head replaces the mixed model's score. The others correct it."""
    return isinstance(head, LinearHead | TreesHead | NeuralHead)


class Learner(Protocol):
    def fit(
        self,
        data: Dataset,
        targets: Partitions[Target],
        glmm_score: Partitions[Floats],
        final: bool,
    ) -> Head:
        """Called for each validation split and then, with `final`, for the whole log."""


class MixedModel(Protocol):
    """As it was last fitted, which may have been to a sample of the rows."""

    def posterior(self) -> Posterior: ...

    def complete(self) -> Partitions[Floats]:
        """Bring the fit to all rows, and give their scores."""


def learner_named(name: str, mixed_model: MixedModel) -> Learner:
    """Each learner's libraries are imported only when it is chosen."""
    if name == "hierarchical":
        return Plain()
    if name == "auto":
        from senden.rates.learners.trees.selection import TreeSelection

        return TreeSelection(mixed_model)
    if name == "logistic":
        from senden.rates.learners.logistic.fit import Logistic

        return Logistic()
    if name == "lightgbm":
        from senden.rates.learners.trees.fit import Boosting

        return Boosting()
    if name == "neural":
        if find_spec("torch") is None:
            raise InputError("The neural model needs PyTorch: pip install torch")
        from senden.rates.learners.neural.fit import Neural

        return Neural()
    raise InputError(f"There is no model {name!r}. {suggestion(name, get_args(LearnerName))}")
