from datetime import date

import polars as pl
import pytest

from senden._support.errors import InputError
from senden.desk import Desk
from senden.settings import load_settings, parse_settings
from senden.simulate.station import simulate_station
from senden.tv.learning.assign import words
from senden.tv.learning.learn import learn


def assignment(desk, terms):
    return desk.schedule(terms).plans[0].assignment


def cluster_that(desk, phrase):
    (found,) = [c.cluster for c in desk.clusters() if phrase in c.preferences[0]]
    return found


def test_the_five_audiences_are_found(desk, station):
    truth = station.audience
    pairs = {(c.cluster, truth[name]) for c in desk.clusters() for name in c.advertisers}
    assert len(desk.clusters()) == len(pairs) == len({audience for _, audience in pairs}) == 5


def test_clusters_keep_their_numbers_when_their_sizes_change(desk):
    snapshot, first = desk._state.snapshot(), desk.learned()
    largest = set(first.members[0].advertisers)
    later = [p for p in snapshot.placements() if p.order.advertiser not in largest]

    def numbers(earlier):
        assigner = learn(snapshot.breaks, later, earlier=earlier).assigner
        return [int(assigner.probabilities(p.order)[0].argmax()) for p in later[-60:]]

    before = [int(first.assigner.probabilities(p.order)[0].argmax()) for p in later[-60:]]
    assert numbers(first.assigner) == before != numbers(None)


def test_planners_are_seen_to_prefer_emptier_breaks(desk):
    # The simulated planner adds one for every two minutes left.
    assert desk.learned().station[0] == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("text", ["a game for students", "学生向けのアプリ"])
def test_a_new_advertiser_is_assigned_from_its_description(desk, order, text):
    found = assignment(desk, order(description=text))
    assert (found.cluster, found.basis) == (cluster_that(desk, "23:00–28:00"), "description")
    assert found.confidence > 0.7


def test_confidence_is_low_when_nothing_is_known(desk, order):
    found = assignment(desk, order())
    assert found.basis == "nothing known"
    assert found.confidence < 0.35


def test_the_assignment_can_be_overridden(desk, order):
    late, daytime = cluster_that(desk, "23:00–28:00"), cluster_that(desk, "09:00–16:00")
    model = desk.clusters()[daytime - 1].advertisers[0]

    def late_share(**override):
        spots = desk.schedule(order(description="for students", **override)).spots
        return (spots["time"] >= "23:00").mean()

    assert late_share() > 0.4 > 0.25 > max(late_share(cluster=daytime), late_share(like=model))
    assert assignment(desk, order(cluster=late)).basis == "set by hand"
    with pytest.raises(InputError, match="clusters are 1 to 5"):
        desk.schedule(order(cluster=9))
    with pytest.raises(InputError, match="no past schedule"):
        desk.schedule(order(like="Nobody"))


def test_words_ignore_width_and_case_and_split_japanese():
    assert words("ＫＩＤＳ' toys 学生向け") == ("kid", "toy", "学生", "生向", "向け")


def test_the_learned_method_is_nearest_the_planners(desk):
    result = desk.evaluate()
    learned, perceptron, or1, or2 = result.scores
    assert (result.learned_from, result.held_out) == (252, 108)
    assert learned.deviation < min(0.55 * perceptron.deviation, 0.7 * or2.deviation)
    assert perceptron.deviation < or1.deviation
    assert learned.doubles <= result.planner.doubles
    assert learned.dark_days <= result.planner.dark_days
    assert or2.excess_grp <= learned.excess_grp < 0.01
    assert [(s.short, s.violations, s.off_pattern) for s in result.scores] == [(0, 0, 0)] * 4


def test_planners_with_one_intent_make_one_cluster(tmp_path):
    station = simulate_station(240, focus=0, habit=0)
    tables = {
        "breaks": station.breaks,
        "orders": station.orders.drop("pattern"),
        "spots": station.spots,
    }
    tables["orders"] = tables["orders"].filter(
        station.orders["pattern"] == "全日", pl.col("industry") != "alcohol"
    )
    tables["spots"] = station.spots.join(tables["orders"], "order_id", "semi")
    assert len(Desk(parse_settings({"tv": {}}), tmp_path, **tables).learn().clusters) == 1


def test_recent_orders_count_for_more_when_tastes_change(tmp_path, order):
    station = simulate_station(200, focus=0)
    night = station.breaks.filter(pl.col("time") >= "23:00").select("break_id")
    recent = station.orders["order_id"][120:].to_list()
    spots = pl.concat(
        [
            station.spots.filter(~pl.col("order_id").is_in(recent)).join(night, "break_id", "anti"),
            station.spots.filter(pl.col("order_id").is_in(recent)).join(night, "break_id", "semi"),
        ]
    )
    settings = parse_settings({"tv": {"clusters": 1}})
    desk = Desk(settings, tmp_path, breaks=station.breaks, orders=station.orders, spots=spots)
    desk.learn()
    drafted = desk.schedule(order(start="2026-05-04", end="2026-05-17", grp=60)).spots
    assert len(spots.join(night, "break_id")) / len(spots) < 0.25
    assert (drafted["time"] >= "23:00").mean() > 0.5


def test_past_violations_are_reported_and_learned_from(folder):
    project = folder / "senden.toml"
    project.write_text(project.read_text("utf-8").replace("alcohol =", "streaming ="), "utf-8")
    lesson = Desk(load_settings(project), folder).learn()
    assert lesson.orders == 360
    assert {fault.rule for fault in lesson.violations} == {"time ban"}


def test_learning_and_drafting_repeat_exactly(desk, folder):
    path = folder / ".senden/tv/learned.safetensors"
    stored, first = path.read_bytes(), desk.schedule(folder / "tv/new_orders.csv").spots
    desk.learn()
    assert path.read_bytes() == stored
    assert desk.schedule(folder / "tv/new_orders.csv").spots.equals(first)


def test_a_favourite_programme_is_learned_beyond_its_genre_and_hour(tmp_path):
    # Two dramas take turns in one slot, so that no hour, weekday or genre tells them apart.
    days = pl.date_range(date(2026, 3, 2), date(2026, 5, 24), eager=True)
    rows = [
        (f"{n}-{minute}", day, f"20:{minute:02}", "AB"[(n + minute // 30) % 2], "drama", 600, 1.0)
        for n, day in enumerate(days)
        for minute in range(0, 60, 10)
    ]
    names = ["break_id", "date", "time", "programme", "genre", "seconds", "rating"]
    breaks = pl.DataFrame(rows, names, orient="row")
    terms = {"industry": "", "start": days[0], "end": days[55], "spot_seconds": 15, "grp": 20}
    orders = [terms | {"order_id": f"o{n}", "advertiser": f"a{n}"} for n in range(20)]
    liked = breaks.filter(pl.col("date") <= days[55], programme="A").select("break_id")
    spots = pl.concat(
        liked.sample(20, seed=n).with_columns(order_id=pl.lit(f"o{n}")) for n in range(20)
    )
    desk = Desk(parse_settings({"tv": {}}), tmp_path, breaks=breaks, orders=orders, spots=spots)
    desk.learn()
    new = orders[0] | {"order_id": "new", "advertiser": "Newco", "start": days[56], "end": days[-1]}
    assert (desk.schedule(new).spots["programme"] == "A").mean() > 0.85
