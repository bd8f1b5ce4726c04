import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import compute_regressor
from numpy.testing import assert_allclose
from pydantic import ValidationError

from bids_app.errors import DataError, UsageError
from bids_app.glm.design import nuisance_columns, run_design
from bids_app.glm.drift import cosine_drift, running_line_drift
from bids_app.glm.hrf import convolve, derivative, hrf
from bids_app.glm.regressors import check_design, contrasts, regressors
from bids_app.settings.first_level import FirstLevel
from bids_app.simulation.bold import Activation, _response
from tests.scanned_study import play, settings
from tests.shared import shared


def build(trials, text="", repetition_time=2.0, confounds=None):
    design = settings(text).first_level
    volumes = int(300 / repetition_time)
    confounds = pd.DataFrame(confounds, index=range(volumes))
    drift = cosine_drift(volumes, repetition_time, 128)
    nuisance = nuisance_columns(confounds, drift, np.ones(volumes, bool))
    times = repetition_time * np.arange(volumes)
    return run_design(regressors(trials, design), trials.source[0], times, nuisance, design)


def betas(run, values):
    return pd.Series(np.linalg.lstsq(run.matrix, values)[0], run.matrix.columns)


def heights(trials, name, text=""):
    found = regressors(trials, settings(text).first_level)
    return next(regressor for regressor in found if regressor.name == name).events["height"]


def test_the_response_is_spms():
    reference = pd.read_csv(shared("reference/spm_hrf.tsv"), sep="\t")
    assert_allclose(hrf(reference.time_s.to_numpy()) * 0.125, reference.h, rtol=1e-4, atol=1e-12)


def test_boxcars_and_derivatives_agree_with_nilearn():
    times = np.arange(0.0, 120)
    events = np.array([[5, 31.3, 70], [1.25, 12, 4], [1, -0.5, 2]])
    theirs, _ = compute_regressor(events, "spm + derivative + dispersion", times, oversampling=200)
    assert_allclose(convolve(times, *events), theirs[:, 0], atol=0.01)
    ours = [
        convolve(times, *events),
        *(derivative(k, times, *events) for k in ("time", "dispersion")),
    ]
    for mine, other in zip(np.linalg.qr(np.transpose(ours)).Q.T, theirs.T, strict=True):
        assert abs(np.corrcoef(mine, other)[0, 1]) > 0.95


def test_the_cosines_are_spms():
    drift = cosine_drift(300, 2, 128)
    assert_allclose(drift.T @ drift, np.eye(9), atol=1e-12)
    assert drift.iloc[0, 0] == pytest.approx(np.sqrt(2 / 300) * np.cos(np.pi / 600))


def test_the_running_line_removes_slow_courses_and_spares_the_task():
    drift, times = running_line_drift(600, 2, 110).to_numpy(), np.arange(600) * 2 - 599.0
    courses = np.array([times, np.sin(times * np.pi / 300), np.sin(times * np.pi / 55)])
    removed = ((courses @ drift) ** 2).sum(1) / (courses**2).sum(1)
    assert_allclose(removed, [1, 1, 0], atol=0.05)


@pytest.mark.parametrize("repetition_time", [0.8, 2])
@pytest.mark.parametrize("duration", [0, 1.5])
def test_a_beta_is_the_planted_amplitude_at_any_tr(repetition_time, duration):
    trials = play(outcome_duration=duration)
    run = build(trials, repetition_time=repetition_time)
    plant = Activation((0, 0, 0), 1, trials.outcome_onset, duration, 3 * trials.prediction_error)
    found = betas(run, _response(plant, repetition_time * np.arange(len(run.matrix))))
    assert_allclose(found[["prediction_error", "chosen_value"]], [3, 0], atol=0.01)


def test_a_modulator_is_centred_over_its_valid_trials():
    trials = play(count=4, chosen_value=[1, np.nan, 2, 3])
    assert heights(trials, "chosen_value").to_dict() == {0: -1, 2: 0, 3: 1}
    assert build(trials).trials.items() >= {"cue_event": 4, "chosen_value": 3}.items()


def test_a_missed_trial_is_its_own_event_and_nothing_else():
    run = build(play(missed=[2], outcome_onset=lambda trials: trials.onset + np.arange(40) % 3 + 1))
    assert run.trials.pop("missed_event") == 1
    assert set(run.trials.values()) == {39}


def test_z_scores_have_one_scale_for_all_runs_of_a_condition():
    wide = play("run-2", chosen_value=lambda trials: 5 * trials.chosen_value, condition="gain")
    trials = pd.concat([play("run-1", condition="gain"), wide, play("run-3", condition="loss")])
    gain = heights(trials, "chosen_value_gain", 'scale = "z"').to_numpy()
    assert_allclose(gain[40:], 5 * gain[:40])
    assert heights(trials, "chosen_value_loss", 'scale = "z"').std() == pytest.approx(1)


def test_the_order_of_modulators_matters_only_when_they_are_orthogonalised():
    names = ["prediction_error", "outcome"]
    values = np.random.default_rng(0).normal(size=150)

    def fit(order, extra=""):
        return betas(build(play(), f"modulators.outcome = {order}\n{extra}"), values)[names]

    assert_allclose(fit(names), fit(names[::-1]))
    serial = build(play(), f"modulators.outcome = {names}\northogonalise = true").matrix
    assert_allclose(serial[["outcome_event", "prediction_error"]].T @ serial.outcome, 0, atol=1e-12)
    first, last = fit(names, "orthogonalise = true") - fit(names)
    assert abs(first) > 0.01
    assert last == pytest.approx(0)


@pytest.mark.parametrize("extra", ["", "orthogonalise = true"])
def test_collinear_regressors_are_refused_by_name(extra):
    text = f'modulators.outcome = ["outcome", "chosen_value", "prediction_error"]\n{extra}'
    with pytest.raises(DataError, match="regressors outcome, chosen_value, prediction_error are"):
        build(play().round(3), text)


def test_a_redundant_column_that_no_contrast_uses_is_dropped():
    """The only miss is the first trial, which is also the only block's start."""
    trials = play(missed=[0])
    run, without = build(trials, "events.block = {}"), build(trials)
    assert run.dropped.keys() - without.dropped.keys() in ({"block_event"}, {"missed_event"})
    assert_allclose(np.sort(run.matrix, axis=1), np.sort(without.matrix, axis=1))


def test_a_regressor_that_equals_a_confound_is_refused():
    copy = build(play()).matrix.chosen_value
    with pytest.raises(DataError, match=r"regressors chosen_value, .*nod are collinear"):
        build(play(), confounds={"nod": copy})


def test_variance_inflation_agrees_with_statsmodels():
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    run = build(play(), 'modulators.outcome = ["prediction_error", "weighted_prediction_error"]')
    expected = [variance_inflation_factor(run.matrix, i) for i in range(4)]
    assert_allclose(list(run.inflation.values()), expected, rtol=1e-3)
    assert run.inflation["prediction_error"] > 5


def test_empty_and_redundant_columns_are_dropped_by_name():
    trials = play(chosen_value=0.3, outcome_onset=lambda trials: 1000 * trials.outcome_onset)
    assert build(trials, confounds={"rot_z": 0.0}).dropped == {
        "rot_z": "adds nothing to the others",
        "chosen_value": "is constant",
        "outcome_event": "has no response in the usable volumes",
        "prediction_error": "has no response in the usable volumes",
        "missed_event": "has no valid trials",
    }


def test_a_time_derivative_absorbs_a_late_response_and_leaves_the_beta():
    trials = play()
    plant = Activation((0, 0, 0), 1, trials.outcome_onset + 1, 0, trials.prediction_error)
    values = _response(plant, 2.0 * np.arange(150))
    runs = [build(trials), build(trials, 'derivatives = ["time"]')]
    plain, flexible = (np.std(values - run.matrix @ betas(run, values)) for run in runs)
    assert flexible < plain / 5
    assert_allclose(*(betas(run, values).prediction_error for run in runs), rtol=0.05)


def test_own_events_columns_and_levels_can_be_modelled():
    trials = play(stake=np.arange(40) % 5, rating_at=lambda t: t.onset + 4.5)
    text = """
    modulators = { rating = ["stake"], cue = ["chosen_value"], outcome = ["chosen_value"] }
    events.rating = { onset = "rating_at", duration = "response_time" }
    events.outcome.split = "outcome"
    contrasts.win = { outcome_event_1 = 1, outcome_event_0 = -1 }"""
    design, matrix = settings(text).first_level, build(trials, text).matrix
    labels = list(contrasts(regressors(trials, design), design))
    assert labels == ["chosenValueCue", "chosenValueOutcome", "stake", "win"]
    assert_allclose(
        matrix.outcome_event_0 + matrix.outcome_event_1, build(trials).matrix.outcome_event
    )
    events = np.array([trials.rating_at, trials.response_time, trials.stake - 2])
    assert_allclose(matrix.stake, convolve(2.0 * np.arange(150), *events))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modulators.cue = ["chosen_valu"]', 'Did you mean "chosen_value"'),
        ('modulators.cue = ["choice"]', "holds labels"),
        ('events.cue.split = "onset"', "40 levels"),
        ("contrasts.loss = { cue_event_loss = 1 }", "which no run has"),
        ("contrasts.chosenValue = { cue_event = 1 }", "both become"),
    ],
)
def test_a_design_that_does_not_fit_the_trials_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        check_design(play(), settings(text).first_level)


def test_sticks_and_boxcars_are_not_mixed_by_a_missing_duration():
    with pytest.raises(DataError, match="missing or negative duration"):
        build(play(duration=[np.nan] + [1] * 39))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modulators.outcomes = ["prediction_error"]', 'Did you mean "outcome"'),
        ("modulators = {}", "gives no map"),
        ('omit = ["cue"]', "has modulators"),
        ('exclude = { sub-01_rnu-2 = "moved" }', "like sub-01"),
        ('high_pass = 100\nconfounds.compcor = "temporal"', "own cosines"),
    ],
)
def test_contradictory_settings_are_refused(text, message):
    with pytest.raises(ValidationError, match=message):
        settings(text)


def test_named_designs_inherit_and_survive_being_saved():
    loaded = settings("""scale = "z"
    modulators.cue = ["chosen_value", "response_time"]
    nuisance = ["response_time"]
    contrasts.cue = { cue_event = 1 }
    designs.other.modulators.outcome = ["outcome"]""").first_level
    other = loaded.designs["other"]
    assert (other.scale, other.nuisance, other.contrasts) == ("z", (), {})
    assert FirstLevel.model_validate(loaded.model_dump(mode="json")) == loaded
