"""What holds for every model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bids_app.fitting.compiled import Kernel
from bids_app.models.evaluate import log_likelihood, signal_names, signals
from bids_app.models.sequences import arrange
from tests.choices import EVERY_MODEL, awkward_trials, model_named, one_person, typical_theta

BEFORE_THE_OUTCOME = ["choice_probability", "chosen_value", "unchosen_value"]


@pytest.fixture(params=EVERY_MODEL)
def model(request):
    return model_named(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def run(model, trials, seed=0):
    """Every unit gets the same parameters, so tables with other units can be compared."""
    sequences = arrange(trials)
    theta = typical_theta(model, 1, np.random.default_rng(seed))
    return signals(model, sequences, np.tile(theta, (len(sequences.units), 1)))


@pytest.mark.parametrize("task", ["pairs", "awkward"])
def test_the_kernel_has_numpys_likelihood_and_its_slope(model, task, rng, machine):
    trials = awkward_trials(model, rng)
    if task == "pairs":
        trials = trials[trials["options"] == "A|B"].dropna()
    sequences = arrange(trials)
    theta = typical_theta(model, len(sequences.units), rng)
    total, gradient = Kernel(model, sequences, machine.cache)(theta)
    nudges = 1e-6 * np.eye(theta.shape[1])
    ahead, behind = (
        log_likelihood(model, sequences, theta[..., None] + s * nudges) for s in (1, -1)
    )
    assert total == pytest.approx(
        log_likelihood(model, sequences, theta[..., None]).sum(), rel=1e-11
    )
    assert_allclose(gradient, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-6)


def test_the_probabilities_of_the_offered_options_sum_to_one(model, rng):
    trials = awkward_trials(model, rng, n_people=1)
    offered = "A|B" if model.rule.two_options else "A|B|C"
    last = [
        trials.iloc[[-1]].assign(options=offered, choice=option, outcome=0.75)
        for option in offered.split("|")
    ]
    chances = [run(model, pd.concat([trials, row]))["choice_probability"].iloc[-1] for row in last]
    assert sum(chances) == pytest.approx(1)


@pytest.mark.parametrize("choice", "AB")
def test_a_better_outcome_gives_a_larger_error_and_leaves_the_past_alone(model, choice):
    worse, better = (run(model, one_person("ABBA" + choice, [1, 0, 1, 0, last])) for last in (0, 1))
    assert_allclose(worse[:-1], better[:-1])
    assert_allclose(worse.filter(BEFORE_THE_OUTCOME), better.filter(BEFORE_THE_OUTCOME))
    for name in ["prediction_error", "weighted_prediction_error"] * model.rule.has_values:
        assert better[name].iloc[-1] > worse[name].iloc[-1]


def test_a_win_raises_the_chosen_options_value_above_a_loss(model):
    if model.rule.has_values:
        lost, won = (run(model, one_person("ABBB", [1, 0, third, 0])) for third in (0, 1))
        assert won["chosen_value"].iloc[-1] > lost["chosen_value"].iloc[-1]
    else:
        assert "chosen_value" not in signal_names(model)


def test_other_people_and_their_order_do_not_matter(model, rng):
    trials = awkward_trials(model, rng)
    backwards = trials.sort_values("participant_id", ascending=False, kind="stable")
    found = run(model, backwards)
    found.index = backwards.index[found.index]
    expected = run(model, trials)
    assert_allclose(found.sort_index(), expected)
    alone = run(model, trials[trials["participant_id"] == "sub-0"])
    assert_allclose(alone, expected[: len(alone)])


def test_a_missed_trial_changes_nothing(model):
    whole = run(model, one_person("ABBA", [1, 0, 1, 0]))
    missed = run(model, one_person(["A", "B", None, "B", "A"], [1, 0, None, 1, 0]))
    assert list(missed.index) == [0, 1, 3, 4]
    assert_allclose(missed, whole)


def test_a_choice_without_feedback_teaches_nothing(model):
    whole = run(model, one_person("ABAA", [1, 0, 1, 0]))
    silent = run(model, one_person("ABBAA", [1, 0, None, 1, 0]))
    assert silent.loc[2].drop(BEFORE_THE_OUTCOME, errors="ignore").isna().all()
    assert_allclose(silent.drop(2), whole)


@pytest.mark.parametrize(
    "apart", [{"options": "C|D"}, {"block": 2}, {"state": "y"}, {"condition": "y"}]
)
def test_other_pairs_blocks_cues_and_conditions_have_their_own_values(model, apart):
    own = one_person("ABBA", [1, 0, 1, 1], state="x", condition="x")
    other = one_person(
        "DDCD" if "options" in apart else "BBAB", [0, 1, 0, 0], state="x", condition="x"
    )
    mixed = pd.concat([own, other.assign(**apart)]).sort_index(kind="stable")
    assert_allclose(run(model, mixed)[::2], run(model, own))
