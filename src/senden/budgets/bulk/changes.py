"""What is asked of the upload files, and what came of it."""

from dataclasses import dataclass
from pathlib import Path

from senden.budgets.platform_rules import Depth


@dataclass(frozen=True, kw_only=True)
class BudgetChange:
    """A new daily budget, or a pause, for the campaign or ad set that `depth` names."""

    platform: str | None = None
    depth: Depth = "campaign"
    account_id: str | None = None
    campaign_id: str | None = None
    campaign_name: str | None = None
    ad_set_id: str | None = None
    ad_set_name: str | None = None
    shared_budget: str | None = None
    """The id or name of the budget that the campaign shares. The amounts are then that budget's."""
    currency: str | None = None
    budget_now: float | None = None
    """None if the report has no budgets."""
    assumed_budget: float | None = None
    """What the plan then took it to be."""
    may_not_be_daily: bool = False
    """The report has budgets, and this one may be for a month or for the campaign's lifetime."""
    budget_next: float
    """In the platform's own currency. A pause leaves the budget as it is, and ignores this."""
    pause: bool = False
    ad_id: str | None = None
    """With `pause`, only this ad is paused."""

    @property
    def label(self) -> str:
        """How a message names it."""
        if self.shared_budget and not self.pause:
            return f"shared budget {self.shared_budget}"
        levels = [self.campaign_name or self.campaign_id]
        if self.depth == "ad_set":
            levels.append(self.ad_set_name or self.ad_set_id)
        if self.ad_id and self.pause:
            levels.append(f"ad {self.ad_id}")
        return " / ".join(level for level in levels if level)


@dataclass(frozen=True)
class BulkFile:
    platform: str
    path: Path
    undo_path: Path | None
    """None if no earlier value is known. A note then says so."""
    changes: int
    where: str
    """One sentence on where to upload it."""
    notes: tuple[str, ...] = ()
    """What the user should know before uploading it."""


@dataclass(frozen=True)
class UnwrittenChange:
    change: BudgetChange
    reason: str
    """A sentence, which changes with the same cause share."""
    remedy: str
    """A sentence on what the user can do."""


@dataclass(frozen=True)
class BulkFiles:
    files: tuple[BulkFile, ...]
    unwritten: tuple[UnwrittenChange, ...]
    earlier: Path | None = None
    """The folder to which the files of an earlier plan were moved, if there were any."""
