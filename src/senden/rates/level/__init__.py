"""The level over time: steps, pulses, calendar events and reporting lag, weighed by evidence.

For the account, the conversions of the clicks of day t are quasi-Poisson with the mean

    e_t · exp(w_t + ε_t + weekday_t + Σ_j β_j · x_jt + c_t + log r_t).

e_t is what that day's ads and contexts usually bring, w a random walk and ε daily noise. Each x_j
is 1 from some day on (a step) or for a few days (a pulse), and β_j is normal. c is the effect of
`[[calendar]]` events. r is the share that has arrived: known, or else one of a grid of lag curves.
A campaign follows the same model, relative to the rest of the account.

With the likelihood linearised, each choice of events, lag curve and variances has a Gaussian
marginal likelihood, and results are averaged over the choices. The events' posterior mean is an
offset in the mixed model, which fits the walk, the noise and the weekdays again. What the choices
disagree on goes into the forecast's variance.

A series has the shape [dates], a table [campaigns, dates], and the hypotheses
[variances, lag curves, events].

    series       the posterior of one series; start here
    evidence     the marginal likelihood of its hypotheses
    table        observed and expected conversions by campaign and day
    fit          the account and its campaigns together
    value        the same for the value per conversion
    over_time    what a model stores

Source: Breslow and Clayton (1993), doi:10.1080/01621459.1993.10594284, for the linearisation.
"""
