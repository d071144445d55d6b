"""What is stored: every file in `.senden/`, its format version, and its keys.

    models/N.safetensors    MODEL as JSON in the tensor "model", where "array 3", "frame 4" and
                            "series 5" name further tensors; the version and a CRC-32 as metadata
    models/N.json           {"format", "content": MODEL_SUMMARY}
    models/current.json     {"format", "content": the current N, then those current before it}
    health/check.json       {"format", "content": HEALTH}
    health/history.json     {"format", "content": a list of RUN_DECISION}
    work/N.json             {"format", "content": JOB}
    signed-out/*            An empty file for each ended session of the server, until it expires
    reports/*/*             Downloads that wait to be confirmed, or were withdrawn, as they came
    allocations/N.parquet   The table, with the metadata "senden_format" and "senden": ALLOCATION
    plans/N.parquet         The same with PLAN. `@path` and `@spend_before` follow its columns
    backtests/N.json        {"format_version", "backtest": BACKTEST}
    tv/learned.safetensors  TV_ARRAYS as tensors, and the metadata "senden": TV_LEARNED
    tv/roles.parquet        `name` and `role`: the campaigns and spot types that `import` was told
    tv/copies/*.sqlite      Automatic copies of the bookings
    tv/bookings.sqlite      The tables of `desk/booking/ledger_file.py`; `terms` is an ORDER or
                            DRAFT_TERMS, and `user_version` the version

An entry `key:field` stores the code's `field` under `key`, so renaming a field changes only what
follows the colon, and renaming a class changes nothing. A new key needs a default in the code.
Removing, renaming or reinterpreting one needs a new version and a migration.

Settings are stored under the keys of the project file. Values are part of the format too: the
names of derived features and columns, which start with @, and the members of every `Literal`.
"""

from senden._support.serialisation import ByKind, ByName, Format, Keys

MODEL_FORMAT = Format(1)
RECORD_FORMAT = Format(1)
"""Of the JSON files in `models/`, `health/` and `work/`."""
ALLOCATION_FORMAT = Format(1)
PLAN_FORMAT = Format(1)
BACKTEST_FORMAT = Format(1)
TV_LEARNED_FORMAT = Format(1)
BOOKINGS_FORMAT = Format(2)

# A model: how rows are read and encoded.
SCHEMA = Keys("kinds dimensions texts", dimensions=Keys("key rows"))
CLOCK = Keys("as_of timezone window timed dated_clicks dated_conversions row_days stated_end")
VOCABULARY = Keys("labels")
RUNNING_TOTAL = Keys("keys steps")
ENCODER = Keys(
    "columns levels vocabularies bins calendar fatigue people words result_types",
    levels=Keys("name vocabulary keys", vocabulary=VOCABULARY),
    vocabularies=ByName(VOCABULARY),
    bins=ByName(Keys("edges means shares")),
    calendar=Keys("first_day last_day hourly added_days row_days"),
    fatigue=Keys("keys steps volume pace"),
    people=Keys(
        "column first_day days trials conversions advertiser advertisers with_advertiser",
        trials=RUNNING_TOTAL,
        conversions=RUNNING_TOTAL,
        with_advertiser=RUNNING_TOTAL,
    ),
    words=ByName(Keys("terms weights centre step known", terms=VOCABULARY)),
    result_types=Keys("column of_ad by_rate"),
)

# A model: the mixed model's posterior.
RANDOM_EFFECTS = Keys(
    "terms keys parent gain:loading step:relative_variance", terms=Keys("shape feature groups")
)
VARIANCE_FUNCTION = Keys(
    "lumps:phi swing:alpha dispersion doubts_freaks:downweights_outliers freak_shift:outlier_shift"
)
POSTERIOR = Keys(
    "forest:structure base:intercept layer_variance:component_variance mean variance "
    "pull:parent_coefficient noise_variance:conditional_variance skew:mean_correction "
    "scatter:variance_function converged unseen omitted_variance",
    unseen=Keys("variance lift:shift walked catches_up"),
    forest=RANDOM_EFFECTS,
    scatter=VARIANCE_FUNCTION,
)

# A model: what its learner adds to the mixed model, or puts in its place.
COLUMN = Keys("name ordered recode")
LAYOUT = Keys("columns edges", columns=COLUMN)
TREES = Keys("reachable leaves")
SCALING = Keys("low high centre spread:sd")
RATE_HISTORY = Keys(
    "rates ad first_guess:prior_rate known",
    rates=Keys("track wider:parent", track=Keys("column days")),
    known=Keys("keys conversions exposure"),
)
DENSE = Keys("weights bias")
HEADS = {
    "hierarchical": Keys(""),
    "hierarchical+trees": Keys("layout trees", layout=LAYOUT, trees=TREES),
    "hierarchical+lightgbm": Keys("layout trees start share", layout=LAYOUT, trees=TREES),
    "lightgbm": Keys(
        "layout trees history shift corrections", layout=LAYOUT, trees=TREES, history=RATE_HISTORY
    ),
    "logistic": Keys(
        "intercept effects history scaling slopes", history=RATE_HISTORY, scaling=SCALING
    ),
    "neural": Keys(
        "inputs tower history corrections",
        inputs=Keys("columns scaling", columns=COLUMN, scaling=SCALING),
        tower=Keys("embeddings hidden output", hidden=DENSE, output=DENSE),
        history=RATE_HISTORY,
    ),
}

# A model: conversion delays.
DELAY_CURVE = Keys("edges hazards stages")
DELAY_DISTRIBUTION = Keys(
    "curve slowness:log_hazard_ratios earlier doubt:relative_error rhythm silence counted_until "
    "platforms withheld",
    curve=DELAY_CURVE,
    slowness=POSTERIOR,
    earlier=Keys("until curve", curve=DELAY_CURVE),
    platforms=Keys("platform curve", curve=DELAY_CURVE),
    rhythm=Keys("own usual hours"),
    silence=Keys("since until share lost"),
)

# A model: the level over time.
LEVEL = Keys(
    "first_day column campaigns shift variance events days observed expected arrived fitted",
    events=Keys("campaign first_day last_day factor probability"),
)

# A model: the whole.
SCORER = Keys(
    "settings schema clock encoder link posterior head arrival:delay_distribution "
    "calibration stands_alone level value_level price head_lacks_offsets person_variance",
    level=LEVEL,
    value_level=LEVEL,
    price=Keys("slope shifts variance"),
    schema=SCHEMA,
    clock=CLOCK,
    encoder=ENCODER,
    posterior=POSTERIOR,
    head=ByKind(HEADS),
    arrival=DELAY_DISTRIBUTION,
    calibration=Keys("method knots shifts spread typical_variance"),
)
METRICS = Keys(
    "trials conversions base_rate roc_auc pr_auc log_loss constant_log_loss brier "
    "constant_brier predicted_over_observed deciles",
    deciles=Keys("trials conversions predicted observed"),
)
UPDATE_STATE = Keys(
    "asked fingerprint trained_trials sample:coreset half_life witnesses:checksum",
    fingerprint=Keys("times totals"),
    sample=Keys("time day codes numbers trials"),
    witnesses=Keys("every digest"),
)
MODEL = Keys(
    "scorer ledger:aggregates delay account validation notes version sample memory:update_state "
    "value_factors",
    scorer=SCORER,
    ledger=Keys("ads days variants mix hours download_ends"),
    account=Keys(
        "rows trials conversions set_aside conversions_set_aside cost value conversions_by_type"
    ),
    validation=Keys("split metrics", metrics=METRICS),
    memory=UPDATE_STATE,
    value_factors=Keys("effects by_ad"),
)
MODEL_SUMMARY = Keys(
    "version stored_at as_of model delay rows trials conversions fingerprint metrics "
    "settings current problem converged",
    metrics=METRICS,
)

# Monitoring.
ALERT = Keys("check action verdict evidence segment next_step")
SHIFT = Keys("column psi status days evidence")
HEALTH = Keys(
    "alerts retrain version trained_as_of as_of due new_trials observed expected inputs scores "
    "days weeks notes at conversions successor",
    alerts=ALERT,
    inputs=SHIFT,
    scores=SHIFT,
    days=Keys("day trials observed expected fitted"),
    weeks=Keys("start trials observed expected base_rate pr_auc expected_pr_auc mature fitted"),
)
RUN_DECISION = Keys(
    "outcome reason version previous at as_of alerts retrained promoted comparison accepted "
    "situation",
    alerts=ALERT,
    comparison=Keys("rows rival trials conversions new_loss rival_loss standard_error holds_up"),
)
JOB = Keys("task at step done error")

# Plans, allocations and backtests.
PLAN = Keys(
    "number made_at model_version first_day options totals notes",
    totals=Keys(
        "budgets raised cut paused daily spend_now spend_expected conversions_now "
        "conversions_expected conversions_expected_low conversions_expected_high value_now "
        "value_expected currency"
    ),
)
ALLOCATION = Keys(
    "number made_at model_version as_of options totals notes",
    totals=Keys(
        "candidates groups scale keep_testing pause spend_now spend_next conversions_now "
        "conversions_next profit_now profit_next"
    ),
)
POLICY_COMPARISON = Keys(
    "arena results",
    arena=Keys(
        "groups ads clicks base_rate warm_up days lifetime group_sd ad_sd attribute_sd "
        "drift_sd wear quick_share delay_days window_days seed"
    ),
    results=Keys("name regret error conversions gain"),
)
BACKTEST = Keys(
    "as_of cuts learners delays policies skipped notes number",
    cuts=Keys("first_day last_day trials conversions cold_trials"),
    learners=Keys(
        "name log_loss gain behind behind_error roc_auc bias cold_log_loss cold_gain gain_by_cut"
    ),
    delays=Keys("name log_loss bias gap_closed gap_closed_error"),
    policies=POLICY_COMPARISON,
    skipped=Keys("name reason"),
)

# TV: what was learned, and what is booked.
DENDROGRAM = Keys("height orders cluster children")
DENDROGRAM.nested["children"] = DENDROGRAM
TV_LEARNED = Keys(
    "format learned keys strengths:smoothing accuracy",
    learned=Keys(
        "features rating_edges advertisers members dendrogram held_out_gain doubles dark_days",
        members=Keys("orders advertisers industries"),
        dendrogram=DENDROGRAM,
    ),
    strengths=Keys("industry word power advertiser product"),
)
TV_ARRAYS = Keys("station common intents habits counts share")
TV_PROGRAMMES = Keys(
    "programmes:names cluster_programmes:clusters advertiser_programmes:advertisers"
)
"""Further tensors, which a file may lack. The names are a list in JSON, as bytes."""
ORDER = Keys(
    "order_id advertiser start end lengths industry product description received pattern "
    "channels rating_column exclude banned_times max_per_break min_share pin ban cluster like",
    lengths=Keys("seconds grp"),
)
DRAFT_TERMS = Keys(
    "order replaces aired closes confirmed preempted times drafted_on", order=ORDER, confirmed=ORDER
)
