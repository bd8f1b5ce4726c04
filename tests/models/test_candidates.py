"""Models as the study file asks for them, and tasks that they cannot mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bids_app.errors import DataError, MissingInputError, UsageError
from bids_app.fitting.compiled import Kernel
from bids_app.fitting.mcmc import sample
from bids_app.fitting.problem import Problem
from bids_app.models.candidates import candidates, check_informed, check_suits
from bids_app.models.catalogue import get_model
from bids_app.models.evaluate import log_likelihood
from bids_app.models.sequences import arrange
from bids_app.models.trace import outline
from bids_app.settings.behavior import Behavior, Mcmc
from tests.choices import EVERY_MODEL, OWN_MODEL, model_named, one_person, signals_at, simulated
from tests.shared import REPOSITORY


def models(**settings):
    return candidates(Behavior(**settings), REPOSITORY)


def test_a_parameter_can_be_fixed_freed_tied_or_given_another_prior():
    found = models(
        models=["rw", "tied"],
        parameters={"initial_value": {"fixed": 0.5}, "learning_rate": {"prior_sd": 0.1}},
        variants={
            "tied": {
                "model": "dynamic",
                "parameters": {
                    "initial_rate": {"fixed": "surprise_weight"},
                    "initial_value": {"free": True},
                },
            }
        },
    )
    trials = one_person("AB", [1, 0])
    assert found["rw"].parameters["learning_rate"].prior_sd == 0.1
    plain = signals_at(found["rw"], trials, learning_rate=0.2, inverse_temperature=1)
    assert_allclose(plain["prediction_error"], [0.5, -0.5])
    tied = signals_at(
        found["tied"],
        trials,
        inverse_temperature=1,
        rate_stability=1,
        surprise_weight=0.2,
        initial_value=0.25,
    )
    assert tied["weighted_prediction_error"][0] == pytest.approx(0.2 * 0.75)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["kalmann"]}, 'Did you mean "kalman"'),
        ({"models": ["rw+sticky"]}, 'Did you mean "stick"'),
        ({"models": ["random+bias"]}, "twice"),
        ({"parameters": {"learningrate": {"fixed": 0.1}}}, 'Did you mean "learning_rate"'),
        ({"parameters": {"learning_rate": {"fixed": 2}}}, "outside 0.0 to 1.0"),
        ({"parameters": {"learning_rate": {"fixed": "initial_value"}}}, "not estimated"),
        ({"parameters": {"learning_rate": {"upper": 0}}}, "its range"),
        ({"models": ["random"], "parameters": {"bias": {"fixed": 0}}}, "no parameter left"),
        (
            {"models": ["rw+stick", "rwStick"], "variants": {"rwStick": {"model": "rw"}}},
            "both become",
        ),
    ],
)
def test_a_wrong_model_setting_is_named(settings, message):
    with pytest.raises(UsageError, match=message):
        models(**settings)


@pytest.mark.parametrize(
    ("name", "trials", "message"),
    [
        ("brown", one_person("AB", [75, 25]), "not cents"),
        ("hybrid", one_person("AB", [10, -10]), "reach 10"),
        ("hgf", one_person("ABA", [0, 1, 5]), "exactly two outcomes.*0, 1, 5"),
        ("k1", one_person("ABC", [0, 1, 1], "A|B|C"), "3 options"),
        ("pavlovian", one_person("AB", [0, 1]), "task.go"),
    ],
)
def test_a_task_that_a_rule_cannot_mean_is_refused(name, trials, message):
    with pytest.raises((DataError, UsageError), match=message):
        check_suits(get_model(name), trials, arrange(trials).shape, go=None)


def test_a_parameter_that_no_choice_depends_on_is_refused():
    trials = simulated()[1]
    with pytest.raises(DataError, match=r"outcome_sensitivity.*extreme_threshold"):
        check_informed(get_model("brown"), arrange(trials.assign(outcome=trials["outcome"] / 4)))
    both = arrange(
        pd.concat([trials.assign(condition="gain"), trials.assign(condition="neutral", outcome=0)])
    )
    with pytest.raises(DataError, match="in condition neutral depends on learning_rate"):
        check_informed(get_model("rw"), both)
    shared = {name: {"shared": True} for name in get_model("rw").free}
    check_informed(models(parameters=shared)["rw"], both)
    for name in EVERY_MODEL:
        check_informed(model_named(name), arrange(trials))


def test_the_go_response_is_the_first_option_whatever_its_label():
    model, trials = get_model("random"), one_person(["wait", "press"], [0, 1], "press|wait")
    for go, expected in {"press": 0, "wait": 1}.items():
        assert arrange(trials, go).fields["chosen"][0, 0] == expected
    assert log_likelihood(model, arrange(trials[:1], "wait"), np.full((1, 1, 1), 9)) > -0.01


def test_too_many_linked_options_are_refused():
    chain = one_person([str(i) for i in range(40)], 1, [f"{i}|{i + 1}" for i in range(40)])
    with pytest.raises(DataError, match=r"41 options.*limit is 32"):
        arrange(chain)


def edited_rule(tmp_path, old, new):
    text = (REPOSITORY / OWN_MODEL).read_text()
    assert old in text
    (tmp_path / "mine.py").write_text(text.replace(old, new))
    return get_model("mine.py", tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("np.abs(error)", "(error if error > 0 else 0)", r"line 2\d.*numpy.where"),
        ("np.abs(error)", "np.sin(error)", "sin is not available"),
        ("np.abs(error)", "((error > 0) + (error > 1))", r"line 2\d.*make them numbers"),
        ("np.abs(error)", "((error > 0) * (error < 1) - (error > 1))", "make them numbers"),
        ("proportion(0.3)", "proportion(1)", r"line 1\d.*strictly between"),
        ("p.surprise_gain", "p.gain", r"line 2\d.*gain"),
        ("class SurpriseGated(Rule):", "class SurpriseGated(Rule)", "SyntaxError"),
        ("(Rule):", ":", "one subclass of Rule"),
        ("per_option(0)", "0", "per_option"),
        ('"prediction_error"', '"pe"', 'must return "prediction_error"'),
        ('"gated_rate": rate', '"gated_rate": state.value', "differs by option"),
        ('"gated_rate"', '"onset"', "already taken"),
        ('"gated_rate"', '"chosen_value"', "already taken"),
        ('"gated_rate"', '"a; b"', "not a name"),
        ("proportion(0.3)", "0.3", "base_rate"),
    ],
)
def test_a_fault_in_ones_own_rule_is_named(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=f"mine.py.*{message}"):
        edited_rule(tmp_path, old, new)


def test_a_missing_rule_file_is_named(tmp_path):
    with pytest.raises(MissingInputError, match=r"absent\.py"):
        get_model("absent.py", tmp_path)


def test_every_function_has_the_right_slope_even_beside_an_undefined_branch(tmp_path, machine):
    terms = """
        np.where(error > 0, np.log(error) + np.sqrt(error) + error**p.base_rate, -error**3)
        + np.minimum(error, 0.1) * np.maximum(error, -0.1)
        + np.tanh(error) + np.log1p(error**2) + 2**error + (3 - error)**-2
    """
    model = edited_rule(tmp_path, "np.abs(error)", f"({terms})")
    sequences = arrange(simulated(outcomes=(1, -1), block_length=6)[1])
    theta = np.random.default_rng(0).normal(0, 0.3, (12, 3))
    total, gradient = Kernel(model, sequences, machine.cache)(theta)
    ahead, behind = (
        log_likelihood(model, sequences, theta[..., None] + s * np.eye(3)) for s in (1e-6, -1e-6)
    )
    assert total == pytest.approx(log_likelihood(model, sequences, theta[..., None]).sum())
    assert_allclose(gradient, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-6)


def test_a_rule_that_differs_once_compiled_is_refused(tmp_path, machine):
    model = edited_rule(tmp_path, "np.abs(error)", "isinstance(error, np.ndarray)")
    with pytest.raises(UsageError, match="when compiled"):
        sample(
            Problem.plain(model, arrange(simulated()[1])), Mcmc(), np.random.default_rng(0), machine
        )


def test_a_models_outline_follows_its_arithmetic_and_not_its_wording(tmp_path):
    def of(old, new):
        return outline(edited_rule(tmp_path, old, new))

    usual = outline(get_model(OWN_MODEL, REPOSITORY))
    assert of("The delta rule", "My rule") == usual
    edits = [
        ("per_option(0)", "per_option(0.5)"),
        ("(0.3)", "(0.4)"),
        ('rate": rate', 'rate": -rate'),
    ]
    assert len({usual, *(of(*edit) for edit in edits)}) == 4
