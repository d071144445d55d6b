"""How much of each row's reward has had time to arrive, where the outcome is a flag."""

import numpy as np

from senden._support.arrays import Floats
from senden.data.events.log import read_log
from senden.data.events.sources import Sources
from senden.data.features.encoding import encode_log
from senden.rates.delay.reported import ReportedCurve
from senden.settings import LogSettings, Settings
from senden.tables import Table


def arrived_shares_of_flags(table: Table, project: Settings) -> Floats | None:
    """By the delay curve that training would find in `table`. None if it would find none."""
    log = project.log
    if not (log and log.time and log.converted and table.has(log.time)):
        return None
    if not (table.has(log.converted) and table.rows):
        return None
    kept = {
        key: getattr(log, key) for key in ("time", "converted", "window", "timezone", "dated_by")
    }
    settings = Settings(LogSettings(**kept), delay=project.delay, calendar=project.calendar)
    data = encode_log(read_log(settings, Sources(log=table), None), settings)
    distribution = ReportedCurve(data).delay_distribution
    if distribution.curve is None:
        return None
    rows = data.encoder.encode(table.read({log.time: "time"}), log.time, data.clock)
    shares: Floats = distribution.curve.share(np.maximum(data.clock.age(rows), 0))
    return shares
