"""Which interactions the search adds, on logs whose interactions are known."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from senden import Project


@pytest.mark.parametrize("own_sd", [0, 0.4])
def test_ad_by_placement_is_added_only_for_what_format_by_placement_leaves(own_sd):
    rng, rows, ads = np.random.default_rng(1), 60_000, 600
    ad, placement = rng.integers(ads, size=rows), rng.integers(5, size=rows)
    ad_format = rng.integers(4, size=ads)[ad]
    by_format, by_ad = rng.normal(0, 0.6, (4, 5)), rng.normal(0, own_sd, (ads, 5))
    rate = expit(-2 + by_format[ad_format, placement] + by_ad[ad, placement])
    labels = {"advertiser": ad // 60, "campaign": ad // 20, "group": ad // 5, "ad": ad}
    log = pl.DataFrame(labels | {"format": ad_format, "placement": placement})
    log = log.select(("#" + pl.all().cast(pl.String)).name.keep(), sold=rng.random(rows) < rate)
    columns = {"hierarchy": list(labels), "attributes": ["format"], "context": ["placement"]}
    project = Project({"log": {"converted": "sold"}, "columns": columns}, log=log)

    structure = project.train(model="hierarchical").scorer.posterior.structure
    pairs = {frozenset((c.feature, c.group)) for c in structure.components}
    assert {"format", "placement"} in pairs
    assert ({"ad", "placement"} in pairs) == bool(own_sd)
