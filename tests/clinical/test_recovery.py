"""Planted effects at the sample sizes of Brown et al. 2021, and real data, by the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

from bids_app.cli.app import main
from bids_app.clinical.covariates import Course, longitudinal, standardized
from bids_app.clinical.effects import effects_table
from bids_app.clinical.problems import problem_with, visit_times
from bids_app.fitting.estimate import estimate
from bids_app.fitting.mcmc import Machine
from bids_app.formula import design_matrix
from bids_app.models.catalogue import get_model
from bids_app.models.sequences import arrange
from bids_app.settings.behavior import Behavior, Mcmc
from bids_app.simulation.agents import Agents
from bids_app.simulation.tasks import brown_task
from tests.clinical.studies import MEANS, RW, SPREADS, people_of, play, read, write_study
from tests.shared import REPOSITORY, shared

pytestmark = pytest.mark.acceptance
EFFORT = "[behavior.mcmc]\nchains = 2\ndraws = 1200\n"


def assert_recovered(table, planted):
    """Planted effects are detected, and every coefficient is within 3 posterior SDs of truth."""
    table = table[table["term"] != "Intercept"].set_index(["parameter", "term"])
    truth = pd.Series(planted).reindex(table.index, fill_value=0)
    assert (abs(table["mean"] - truth) < 3 * table["mean"] / table["standardized"]).all()
    for key, size in planted.items():
        assert (np.sign(table.loc[key, ["lower", "upper"]].astype(float)) == np.sign(size)).all()


def fitted(model, trials, covariates, rng, folder):
    problem = problem_with(model, arrange(trials), covariates)
    fit = estimate(problem, Behavior(mcmc=Mcmc(chains=2, draws=1200)), rng, Machine(folder))
    assert not fit.failures
    return effects_table(fit)


def test_a_baseline_effect_is_recovered_in_101_people_on_browns_task(tmp_path):
    rng, model = np.random.default_rng(1), get_model("brown")
    anhedonia = rng.normal(60, 15, 101)
    theta = rng.normal([-1, 1, -0.25], [0.6, 0.3, 0.15], (101, 3))
    theta[:, 0] -= 0.6 * zscore(anhedonia, ddof=1)
    trials = brown_task(Agents(model, theta), rng)
    people = pd.DataFrame({"anhedonia": anhedonia}, people_of(trials))
    covariates = standardized(design_matrix("anhedonia", people, "here"))
    table = fitted(model, trials, covariates, rng, tmp_path)
    assert_recovered(table, {("learning_rate", "anhedonia"): -0.6})


def test_a_change_effect_is_recovered_when_28_of_69_return(tmp_path):
    rng = np.random.default_rng(2)
    before, improvement = rng.uniform(20, 40, 69), rng.uniform(0, 0.9, 28)
    theta = rng.normal(MEANS, SPREADS, (69, 2)) + np.outer(zscore(before, ddof=1), [0, -0.3])
    later = theta[:28] + rng.normal([0, 0.4], 0.2, (28, 2))
    later[:, 0] += 0.8 * zscore(improvement, ddof=1)
    trials = pd.concat([play(theta, rng, session="pre"), play(later, rng, session="post")])
    after = np.r_[before[:28] * (1 - improvement), [np.nan] * 41]
    people = pd.DataFrame({"bdi_pre": before, "bdi_post": after}, people_of(trials))
    settings = """
[measures.better]
kind = "improvement"
before = "bdi_pre"
after = "bdi_post"
[behavior.tests.course]
sessions = ["pre", "post"]
baseline = "bdi_pre"
change = "better"
[behavior.tests.severity]
session = "pre"
formula = "bdi_pre"
"""
    assert main(write_study(tmp_path, trials, people, settings + EFFORT)) == 0
    table = read(tmp_path, "desc-course_effects")
    planted = {
        ("learning_rate", "time:better"): 0.8,
        ("inverse_temperature", "time"): 0.4,
        ("inverse_temperature", "bdi_pre"): -0.3,
    }
    assert_recovered(table, planted)
    assert set(table["n"]) == {69}
    about = json.loads((tmp_path / "out/group/task-t_desc-course_effects.json").read_text())
    assert about["CoefficientsTested"] == 6 + 2


def test_a_treatment_effect_is_recovered_in_28_against_10(tmp_path):
    rng = np.random.default_rng(3)
    change, cbt = zscore(rng.normal(size=38), ddof=1), np.repeat([1.0, 0], [28, 10])
    theta = rng.normal(MEANS, SPREADS, (38, 2))
    later = theta + rng.normal(0, 0.2, (38, 2)) + np.c_[1.2 * change * cbt, -0.6 * cbt]
    trials = pd.concat([play(t, rng, blocks=6, session=s) for t, s in [(theta, "1"), (later, "2")]])
    people = pd.DataFrame({"x": rng.normal(size=38), "change": change, "cbt": cbt})
    people.index = people_of(trials)
    covariates = longitudinal(
        visit_times(trials, ("1", "2")),
        standardized(design_matrix("1", people, "here")),
        Course(people["x"], people["change"], people["cbt"]),
        "here",
    )
    planted = {("learning_rate", "time:change:cbt"): 1.2, ("inverse_temperature", "time:cbt"): -0.6}
    assert_recovered(fitted(RW, trials, covariates, rng, tmp_path), planted)


def test_reliabilities_that_differ_by_parameter_and_condition_are_recovered(tmp_path):
    rng, planted = np.random.default_rng(4), {"gain": [0.8, -0.6], "loss": [-0.7, 0.2]}
    parts = []
    for start, (condition, r) in enumerate(planted.items()):
        z, noise = rng.normal(size=(2, 50, 2))
        for session, own in ("pre", z), ("post", r * z + np.sqrt(1 - np.square(r)) * noise):
            trials = play(MEANS + [1, 0.5] * own, rng, blocks=5, session=session, kind=condition)
            parts.append(trials.assign(block=trials["block"] + 5 * start))
    trials = pd.concat(parts)
    people = pd.DataFrame({"group": "control"}, people_of(trials))
    settings = """
[behavior.reliability.retest]
sessions = ["pre", "post"]
[behavior.reliability.halves]
session = "pre"
"""
    settings += EFFORT
    assert main(write_study(tmp_path, trials, people, settings, 'condition = "kind"')) == 0
    retest = read(tmp_path, "desc-retest_reliability").set_index(["condition", "parameter"])
    for condition, r in planted.items():
        assert retest.loc[condition].loc[list(RW.free), "median"].tolist() == pytest.approx(
            r, abs=0.3
        )
    # The halves share their parameters, but 100 trials say little of any one correlation.
    halves = read(tmp_path, "desc-halves_reliability")
    assert (halves["lower"] > 0).all() and halves["median"].median() > 0.9


@pytest.mark.parametrize(
    ("name", "more", "file", "term", "n"),
    [
        ("ds000222", "", "task-reversal_desc-ageGroup", "group[young]", 79),
        ("ds005364", '[behavior.tests.phq]\nformula = "P9"\n', "task-rl_desc-phq", "P9", 94),
    ],
)
def test_real_covariates_are_reported(tmp_path, name, more, file, term, n):
    config = tmp_path / "study.toml"
    config.write_text((REPOSITORY / f"examples/{name}.toml").read_text() + more + EFFORT)
    options = ["behavior", "--config", str(config), "--nprocs", "1"]
    assert main([str(shared(f"data/{name}")), str(tmp_path / "out"), *options]) == 0
    table = pd.read_csv(tmp_path / f"out/group/{file}_effects.tsv", sep="\t")
    rows = table[table["term"] == term]
    assert rows["parameter"].tolist() == list(RW.free)
    assert (rows["lower"] < rows["mean"]).all() and (rows["mean"] < rows["upper"]).all()
    assert set(rows["n"]) == {n} and rows["converged"].all()
    assert term in (tmp_path / "out/group.html").read_text()
