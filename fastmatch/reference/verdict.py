"""The rule for chance that every match_* call shares.

A Bayes factor B gives a chance of at most 1 / B, if the clutter is as the model has it. Where the
inputs have structure it is not, and the runners-up show by how much: above a floor, their scores
are taken as an exponential sample, whose rate has a gamma prior with a mean of 1.
"""

import numpy as np

FLOOR, PRIOR, MARGIN = -8.0, 8, 15


def false_alarms(evidence: float, runners_up: list[float]) -> float:
    """The greater of the model's bound and the chance that the sample's best is this high."""
    if not runners_up:
        return float(np.exp(-evidence))
    chance = min(_chance(evidence, runners_up, 32), _chance(evidence, runners_up, 6) * np.exp(6))
    return float(max(np.exp(-evidence), chance))


def _chance(evidence: float, runners_up: list[float], most: int) -> float:
    """From the best `most` of them, above the next."""
    scores = np.sort(runners_up)[::-1]
    floor = scores[most] if len(scores) > most else FLOOR
    excesses = scores[:most] - floor
    rates = np.geomspace(1e-4, 20, 20_000)
    logs = (PRIOR + len(excesses)) * np.log(rates) - (PRIOR + excesses.sum()) * rates
    posterior = np.exp(logs - logs.max())
    one_draw = posterior @ np.exp(-rates * (evidence - floor)) / posterior.sum()
    n_draws = len(excesses) + 1
    return float(one_draw * n_draws * min(n_draws, MARGIN))
