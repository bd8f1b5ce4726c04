"""The examples on real public data."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

from bids_app.dataset.simulated_fmriprep import write_simulated_run
from bids_app.dataset.trials import load_trials
from bids_app.models.candidates import candidates
from bids_app.models.evaluate import signals
from bids_app.models.sequences import arrange
from bids_app.settings.study import load_study
from bids_app.simulation.bold import Activation
from tests.choices import read_tsv, rlfmri
from tests.cli.test_whole_study import near, significant
from tests.shared import REPOSITORY, shared

STRIATUM, INSULA = (12, 10, -8), (-38, 14, 2)


def example(name):
    return REPOSITORY / "examples" / f"{name}.toml"


def by_em(name, folder, more=""):
    path = folder / "study.toml"
    path.write_text(
        example(name).read_text().replace("[behavior]\n", '[behavior]\nmethod = "em"\n') + more
    )
    return path


def run(name, output, level, config, *more):
    return rlfmri(shared(f"data/{name}"), output, level, "--config", config, "--nprocs", 2, *more)


def authors_rows(trials):
    files = (shared(f"data/ds002543/{source}") for source in trials["source"].unique())
    return pd.concat(map(read_tsv, files), ignore_index=True)


def test_the_two_rate_model_reproduces_the_errors_of_ds002543():
    study = load_study(example("ds002543"))
    trials = load_trials(shared("data/ds002543"), study.task)
    model, rows = candidates(study.behavior, REPOSITORY)["two_rates"], authors_rows(trials)
    theirs = rows[["alpha_gain", "alpha_loss", "Beta_Q"]].groupby(trials["participant_id"]).first()
    theta = np.transpose(
        [p.unconstrained(theirs[name]) for name, p in zip(theirs, model.free.values(), strict=True)]
    )
    found = signals(model, arrange(trials), theta)
    assert len(found) == 13_174 - 98
    assert_allclose(found["prediction_error"], rows["RPE"][found.index], atol=0.002)


@pytest.mark.acceptance
def test_our_own_estimates_give_the_errors_of_ds002543(tmp_path):
    assert run("ds002543", tmp_path, "behavior", example("ds002543")) == 0
    ours = pd.concat(map(read_tsv, sorted(tmp_path.rglob("*_events.tsv"))), ignore_index=True)
    ours["theirs"] = authors_rows(ours)["RPE"]
    r = ours.groupby("participant_id").apply(
        lambda rows: rows["prediction_error"].corr(rows["theirs"])
    )
    print(r.describe())
    assert len(r) == 45
    assert r.median() > 0.995
    assert r.min() > 0.95


@pytest.mark.acceptance
def test_mcmc_and_em_agree_on_each_person_of_ds005364(tmp_path):
    assert run("ds005364", tmp_path / "mcmc", "behavior", example("ds005364")) == 0
    assert run("ds005364", tmp_path / "em", "behavior", by_em("ds005364", tmp_path)) == 0
    mcmc, em = (
        read_tsv(tmp_path / method / "group/task-rl_desc-rw_parameters.tsv")
        for method in ("mcmc", "em")
    )
    assert len(mcmc) == 95
    assert list(mcmc["participant_id"]) == list(em["participant_id"])
    assert "looic" in read_tsv(tmp_path / "mcmc/group/task-rl_comparison.tsv")
    assert "rounds" in read_tsv(tmp_path / "em/group/task-rl_comparison.tsv")
    for name in "learning_rate", "inverse_temperature":
        print(name, spearmanr(mcmc[name], em[name]).statistic)
        assert spearmanr(mcmc[name], em[name]).statistic > 0.9


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("name", "people", "n_trials", "missed"),
    [
        ("ds004647", 44, 5_280, 0),
        ("ds000222", 79, 10_112, 295),
        ("ds004295", 26, 14_568, 0),
        ("ds004315", 50, 11_997, 48),
    ],
)
def test_the_other_examples_run(name, people, n_trials, missed, tmp_path):
    assert run(name, tmp_path, "behavior", example(name)) == 0
    trials = read_tsv(next(tmp_path.glob("group/*_trials.tsv")))
    assert (trials["participant_id"].nunique(), len(trials), trials["choice"].isna().sum()) == (
        people,
        n_trials,
        missed,
    )
    assert read_tsv(next(tmp_path.glob("group/*_comparison.tsv")))["converged"].all()


def plant_under_real_events(root, fmriprep):
    """The errors come from a plain delta rule on the raw rows, with no code of rlfmri's."""
    rng = np.random.default_rng(0)
    phq = read_tsv(root / "participants.tsv").set_index("participant_id")["P9"].fillna(7)
    for path in sorted(root.glob("sub-*/func/*_events.tsv")):
        cues = read_tsv(path).query("value == 10 and Resp != 3")
        values, errors = {1: 0.0, 2: 0.0}, []
        for choice, outcome in zip(cues["Resp"], cues["F"], strict=True):
            errors.append(outcome - values[choice])
            values[choice] += 0.5 * errors[-1]
        onsets, errors = cues["onset"] + (cues["ttF"] - cues["ttp"]) / 1000, np.array(errors)
        person = path.name.partition("_")[0]
        planted = [
            Activation(STRIATUM, 12, onsets, 0, rng.normal(2, 0.5) * errors),
            Activation(
                INSULA, 12, onsets, 0, rng.normal(-0.25 * (phq[person] - phq.mean()), 0.5) * errors
            ),
        ]
        volumes = math.ceil((read_tsv(path)["onset"].max() + 20) / 2.39)
        write_simulated_run(
            fmriprep, path.relative_to(root).as_posix(), 2.39, volumes, planted, rng, voxel_size=7
        )


@pytest.mark.acceptance
def test_a_region_planted_under_the_events_of_ds005364_is_found_with_its_relation_to_phq9(tmp_path):
    plant_under_real_events(shared("data/ds005364"), tmp_path / "fmriprep")
    tests = '\n[group.tests.mean]\nformula = "1"\n[group.tests.phq]\nformula = "P9"\n'
    config, output = by_em("ds005364", tmp_path, tests), tmp_path / "out"
    for level in "participant", "group":
        assert run("ds005364", output, level, config, "--fmriprep-dir", tmp_path / "fmriprep") == 0
    for test, centre, sign in ("mean", STRIATUM, 1), ("phq", INSULA, -1):
        found = significant(output, "predictionError", test)
        assert near(found, centre)[0]
        assert found["sign"].iloc[0] == sign
        assert (found[["p_fwe", "q_fdr"]].iloc[0] < 0.001).all()
        # One map in twenty may have a false cluster too, but not one of that size.
        assert found["n_voxels"].iloc[1:].sum() < found["n_voxels"].iloc[0] / 4
    assert not near(significant(output, "chosenValue", "phq"), STRIATUM).any()
