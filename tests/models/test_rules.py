"""Each rule against numbers that were worked out apart from it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from bids_app.fitting.compiled import Kernel
from bids_app.models import positive
from bids_app.models.candidates import changed
from bids_app.models.catalogue import get_model
from bids_app.models.evaluate import log_likelihood
from bids_app.models.sequences import arrange
from bids_app.settings.behavior import ParameterChange
from tests.choices import one_person, signals_at
from tests.shared import shared

CHOICES, OUTCOMES = "AABAB", [1, 0, 1, 1, 0]
HALF = {"learning_rate": 0.5, "inverse_temperature": 2}

# Worked by hand for the five trials above.
BY_HAND = {
    "rw": (
        HALF,
        {
            "chosen_value": [0, 0.5, 0, 0.25, 0.5],
            "unchosen_value": [0, 0, 0.25, 0.5, 0.625],
            "prediction_error": [1, -0.5, 1, 0.75, -0.5],
            "weighted_prediction_error": [0.5, -0.25, 0.5, 0.375, -0.25],
            "absolute_prediction_error": [1, 0.5, 1, 0.75, 0.5],
            "choice_probability": expit([0, 1, -0.5, -0.5, -0.25]),
        },
    ),
    "rw+stick": (
        HALF | {"stickiness": 0.3},
        {"choice_probability": expit([0, 1.3, -0.8, -0.8, -0.55])},
    ),
    "rw+bias": (HALF | {"bias": 0.3}, {"choice_probability": expit([0.3, 1.3, -0.8, -0.2, -0.55])}),
    "rw+lapse": (
        HALF | {"lapse": 0.2},
        {"choice_probability": 0.1 + 0.8 * expit([0, 1, -0.5, -0.5, -0.25])},
    ),
    "two_rates": (
        {"learning_rate_positive": 0.5, "learning_rate_negative": 0.2, "inverse_temperature": 2},
        {
            "chosen_value": [0, 0.5, 0, 0.4, 0.5],
            "weighted_prediction_error": [0.5, -0.1, 0.5, 0.3, -0.1],
        },
    ),
    "forgetting": (
        HALF | {"forgetting_rate": 0.2},
        {"chosen_value": [0, 0.5, 0, 0.2, 0.4], "unchosen_value": [0, 0, 0.25, 0.5, 0.6]},
    ),
    "fictive": (
        HALF,
        {
            "chosen_value": [0, 0.5, 0.5, 0.125, 0.375],
            "fictive_prediction_error": [0, 1, -0.25, -0.75, 0.4375],
        },
    ),
    "ewa": (
        {"value_retention": 0.5, "experience_retention": 0.25, "inverse_temperature": 2},
        {
            "chosen_value": [0, 0.8, 0, 8 / 21, 0.8],
            "weighted_prediction_error": [0.8, 8 / 21 - 0.8, 0.8, 16 / 17 - 8 / 21, 8 / 21 - 0.8],
        },
    ),
    "hybrid": (
        HALF | {"attention_rate": 0.4},
        {
            "associability": [1, 1, 1, 0.8, 1],
            "weighted_prediction_error": [0.5, -0.25, 0.5, 0.3, -0.25],
        },
    ),
    "kalman": (
        {"drift_variance": 0.5, "inverse_temperature": 2},
        {
            "uncertainty": [1, 1, 2, 1.5, 5 / 3],
            "dynamic_rate": [0.5, 0.5, 2 / 3, 0.6, 0.625],
            "chosen_value": [0, 0.5, 0, 0.25, 2 / 3],
        },
    ),
    "pavlovian": (
        HALF | {"pavlovian_bias": 0.4},
        {
            "cue_value": [0, 0.5, 0.25, 0.625, 0.8125],
            "cue_prediction_error": [1, -0.5, 0.75, 0.375, -0.8125],
            "choice_probability": expit([0, 1.4, -0.7, 0, -0.9]),
        },
    ),
    "wsls": (
        {"win_stay": 0.9, "lose_shift": 0.7},
        {"choice_probability": [0.5, 0.9, 0.7, 0.1, 0.1]},
    ),
    "random": ({"bias": 1}, {"choice_probability": expit([1, 1, -1, 1, -1])}),
    "brown_beta_omega": (
        HALF | {"stickiness": 0.3},
        {"choice_probability": expit([0, 1.3, -0.8, -0.8, -0.55])},
    ),
    "brown_beta": (HALF, {"choice_probability": expit([0, 1, -0.5, -0.5, -0.25])}),
    "brown_rho": (
        {"learning_rate": 0.5, "outcome_sensitivity": 0.4},
        {"choice_probability": expit(1.4 * np.array([0, 1, -0.5, -0.5, -0.25]))},
    ),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_five_trials_equal_a_hand_calculation(name):
    parameters, expected = BY_HAND[name]
    found = signals_at(get_model(name), one_person(CHOICES, OUTCOMES), **parameters)
    for signal, values in expected.items():
        assert_allclose(found[signal], values, atol=1e-12, err_msg=signal)


def test_brown_scales_only_the_extreme_outcome_and_shifts_both():
    parameters = {"learning_rate": 0.5, "outcome_sensitivity": 2, "outcome_shift": 0.1}
    trials = one_person("AAB", [-0.75, -0.25, -0.5])
    found = signals_at(get_model("brown"), trials, **parameters)
    assert_allclose(found["outcome_value"], [-1.4, -0.15, -0.9])
    assert_allclose(found["prediction_error"], [-1.4, 0.55, -0.9])
    assert_allclose(found["choice_probability"], expit([0, -4.9, 2.975]))
    marked = signals_at(get_model("brown"), trials.assign(extreme=[0, 1, 0]), **parameters)
    assert_allclose(marked["outcome_value"], [-0.65, -0.4, -0.4])


def test_hidden_state_is_the_forward_algorithm():
    found = signals_at(
        get_model("hidden_state"),
        one_person(CHOICES, OUTCOMES),
        inverse_temperature=2,
        reversal_probability=0.1,
        reliability=0.8,
    )
    good, values = np.array([0.5, 0.5]), []
    for choice, outcome in zip(CHOICES, OUTCOMES, strict=True):
        pays = np.array([0.8, 0.2] if choice == "A" else [0.2, 0.8])
        values.append(good @ pays)
        good *= pays if outcome else 1 - pays
        good = np.array([[0.9, 0.1], [0.1, 0.9]]) @ (good / good.sum())
    assert_allclose(found["chosen_value"], values)


def test_the_dynamic_rate_follows_its_worked_example():
    trials = one_person("AAABBA", [1, 1, -1, -1, 1, -1])
    parameters = {"inverse_temperature": 1, "rate_stability": 0.5, "surprise_weight": 0.5}
    found = signals_at(get_model("dynamic"), trials, **parameters)
    assert_allclose(
        found["prediction_error"], [1, 0.5, -1.680356, -1, 1.714232, -0.438278], atol=1e-6
    )
    assert_allclose(
        found["dynamic_rate"], [0.5, 0.360711, 0.739175, 0.714232, 0.77342, 0.386481], atol=1e-6
    )
    # On the second trial surprise falls from 1 to 0.75: a slope of -2/7.
    other = signals_at(get_model("dynamic_tanh"), trials, **parameters)
    assert other["dynamic_rate"][1] == pytest.approx(0.5 * (1 - np.tanh(4 / 7)))


def with_constants(name, **constants):
    """The model with all but its inverse temperature held, whatever the usual ranges."""
    model = get_model(name)
    held = {key: replace(model.parameters[key], fixed=value) for key, value in constants.items()}
    return replace(model, parameters=model.parameters | held | {"inverse_temperature": positive()})


def from_input(u):
    """Random choices whose outcomes tell that the first option paid (1) or not (0)."""
    first = np.random.default_rng(0).random(len(u)) < 0.5
    trials = one_person(np.where(first, "A", "B"), np.where(first, u, 1 - np.asarray(u)))
    return trials.assign(choice=trials["choice"].where(trials["outcome"].notna())), np.where(
        first, 1, -1
    )


def cases(name):
    table = pd.read_csv(shared(f"reference/{name}.tsv"), sep="\t")
    return [rows.reset_index(drop=True) for _, rows in table.groupby("case")]


def assert_matches(model, rows, belief, error, weighted, atol=1e-9):
    trials, sign = from_input(rows)
    found = signals_at(model, trials, inverse_temperature=1.5)
    seen = found.index
    assert len(seen) == np.isfinite(rows).sum()
    assert_allclose(found["chosen_value"], (0.5 + sign * (belief - 0.5))[seen], atol=atol)
    assert_allclose(
        found["choice_probability"], expit(1.5 * sign * (2 * belief - 1))[seen], atol=atol
    )
    assert_allclose(found["stimulus_error"], error[seen], atol=atol)
    assert_allclose(found["prediction_error"], (sign * error)[seen], atol=atol)
    assert_allclose(found["weighted_stimulus_error"], weighted[seen], atol=atol)
    assert_allclose(found["weighted_prediction_error"], (sign * weighted)[seen], atol=atol)
    return found


def test_the_hgf_matches_tapas():
    for case in cases("tapas_hgf_binary"):
        p = case.iloc[0]
        model = with_constants(
            "hgf",
            kappa=p.kappa,
            omega=p.omega,
            theta=p.theta,
            initial_mean_2=p.mu2_0,
            initial_mean_3=p.mu3_0,
            initial_variance_2=p.var2_0,
            initial_variance_3=p.var3_0,
        )
        found = assert_matches(model, case.u, case.p_hat, case.delta1, case.weighted_pe2)
        assert_allclose(found["volatility_error"], case.delta2[found.index], atol=1e-9)
        assert_allclose(found["uncertainty"], case.var2[found.index], atol=1e-9)
        assert_allclose(found["log_volatility"][1:], case.mu3[found.index][:-1], atol=1e-9)


def test_the_hgf_matches_the_canonical_trajectory():
    case = pd.read_csv(shared("data/hgf-canonical/canonical_binary3level.csv"))
    model = with_constants("hgf", kappa=1, omega=-2.5, theta=np.exp(-6), initial_variance_2=1)
    found = assert_matches(model, case.mu1, case.muhat1, case.da1, case.epsi2, atol=1e-4)
    assert_allclose(found["log_volatility"], case.muhat3, atol=1e-4)


def test_the_hgf_is_impossible_just_where_tapas_finds_a_negative_precision(machine):
    sets = pd.read_csv(shared("reference/tapas_hgf_validity.tsv"), sep="\t")
    sequences = arrange(from_input(cases("tapas_hgf_binary")[0].u)[0])
    wide = {"kappa": {"upper": 100}, "theta": {"upper": 100}, "omega": {"free": True}}
    model = changed(get_model("hgf"), {name: ParameterChange(**c) for name, c in wide.items()})
    theta = np.array(
        [
            p.unconstrained(sets.assign(inverse_temperature=1)[name])
            for name, p in model.free.items()
        ]
    )
    assert list(np.isneginf(log_likelihood(model, sequences, theta[None])[0])) == list(
        sets.status == 1
    )
    kernel = Kernel(model, sequences, machine.cache)
    assert [np.isneginf(kernel(point[None])[0]) for point in theta.T] == list(sets.status == 1)


def test_pearce_hall_matches_tapas_up_to_the_first_miss():
    """After a miss TAPAS learns nothing for a trial; here a miss changes nothing."""
    for whole in cases("tapas_ph_binary"):
        case, p = whole[whole.u.notna().cumprod() == 1], whole.iloc[0]
        model = with_constants(
            "pearce_hall", salience=p.S, initial_rate=p.alpha_0, initial_belief=p.v_0
        )
        found = assert_matches(
            model, case.u, case.v_before, case.delta, case.v_after - case.v_before
        )
        assert_allclose(found["associability"], case.alpha, atol=1e-9)


def test_k1_matches_tapas():
    for case in cases("tapas_sutton_k1_binary"):
        p = case.iloc[0]
        model = with_constants("k1", meta_rate=p.mu, initial_trace=p.h_0, initial_belief=p.v_0)
        found = assert_matches(model, case.u, case.v_before, case.delta, case.alpha * case.delta)
        assert_allclose(found["dynamic_rate"], case.alpha[found.index], atol=1e-9)
