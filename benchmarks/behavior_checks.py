"""False-positive rates of the behavioural tests, in null studies of Queirazza's size and task.

python benchmarks/behavior_checks.py [STUDIES]
"""

import sys

import numpy as np
import pandas as pd

from bids_app.checks.measures import scored_choices
from bids_app.checks.mixed_logistic import better_option_test, choice_counts
from bids_app.checks.regression import bisquare, likelihood_ratio
from bids_app.models.catalogue import get_model
from bids_app.simulation.agents import Agents
from bids_app.simulation.tasks import BETTER, reversal_task

PEOPLE = 37


def null_study(rng: np.random.Generator) -> dict[str, float]:
    """Response depends on severity, and neither has anything to do with learning."""
    theta = np.array([-0.5, 0.7, 0.5, 0]) + 0.5 * rng.standard_normal((PEOPLE, 4))
    trials = reversal_task(Agents(get_model("rw+stick+bias"), theta), rng)
    counts = choice_counts(scored_choices(trials, BETTER)).to_numpy(float)
    severity = rng.standard_normal(PEOPLE)
    response = (rng.logistic(size=PEOPLE) > 0.7 * severity) * 1.0
    design = np.column_stack([np.ones(PEOPLE), severity, response - response.mean()])
    ratio = likelihood_ratio(design[:, :2], theta, response, rng)
    return {
        "mixed logistic": better_option_test(design, counts, 2)["p"],
        "robust regression": bisquare(design, theta[:, 0], 2)["p"],
        "likelihood ratio, bootstrap": ratio["p"],
        "likelihood ratio, chi-squared": ratio["p_chi2"],
    }


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    p = pd.DataFrame(null_study(rng) for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1000))
    print(
        pd.DataFrame({"studies": len(p), "undefined": p.isna().sum(), "p < .05": (p < 0.05).mean()})
    )
