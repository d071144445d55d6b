"""Response curves: what a daily budget spends, and what that spend brings.

For each campaign or ad set that holds a budget B, on day t:

    spend_t = min(B_t · delivery_t, ceiling_t)             demand sets the ceiling (`spend`)
    clicks_t = level_t · f(spend_t)                        f is concave (`returns`)
    conversions_t = rate_t · clicks_t · spend_t^dilution

The elasticity of f falls as spend grows. It is learned from clicks, which are many, and from the
part of spend that budgets explain: on a busy day spend and clicks rise together, whatever the
returns. The rate itself comes from the mixed model.

A holder's figure has the shape [holders], and its history [holders, periods], oldest first.

    holders      who holds each budget, and their history; start here
    past_budgets what stands in for budgets that the report lacks
    ceiling      the limit that demand sets, by a grid filter
    active_days  the chance of spending anything on a day
    spend        from a budget to expected spend
    local_level  regression beside a random walk, by the Kalman filter
    returns      elasticities, pooled across holders

Source: Harvey (1989), Forecasting, Structural Time Series Models and the Kalman Filter, for the
local level model with explanatory variables.
"""
