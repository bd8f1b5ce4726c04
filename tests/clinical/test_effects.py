"""The coding of terms and the effects table, on draws whose answers are known."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm, zscore

from bids_app.clinical.covariates import Course, longitudinal, standardized
from bids_app.clinical.effects import control_signs, effects_table
from bids_app.clinical.problems import problem_with, visit_times
from bids_app.clinical.reliability import reliability_table, split_halves, two_occasions
from bids_app.fitting.problem import Draws, Fit
from bids_app.formula import design_matrix
from bids_app.models.sequences import arrange
from tests.clinical.studies import RW, people_of, play

N = 12
RNG = np.random.default_rng(0)
TRIALS = play(np.zeros((N, 2)), RNG, blocks=1, length=2)
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(20, 7, N),
        "a:b": RNG.normal(5, 3, N),
        "dose": [0, 10, 10] * 4,
        "site": list("ppppppqqqrrr"),
    },
    people_of(TRIALS),
)
BOTH = pd.concat([TRIALS.assign(session="pre"), TRIALS[:16].assign(session="post")])
TIME = visit_times(BOTH, ("pre", "post"))


def coded(formula):
    return standardized(design_matrix(formula, TABLE, "here"))


def fit_of(problem, b, sigma=0.5, correlation=None):
    """A fit with the given (draws, coefficients)."""
    sigma = np.broadcast_to(sigma, (1, len(b), len(problem.hierarchy.spreads)))
    return Fit(problem, *[None] * 4, draws=Draws(b[None], sigma, None, correlation, {}))


def test_numbers_are_z_scored_before_they_interact_and_groups_are_one_apart():
    fixed = coded("x * `a:b` * dose").fixed
    x, y = zscore(TABLE[["x", "a:b"]].to_numpy(), ddof=1).T
    dose = TABLE["dose"] / 10 - 2 / 3
    assert_allclose(fixed[["x", "a:b", "dose"]].T, [x, y, dose])
    assert_allclose(fixed["x:a:b:dose"], x * y * dose)


def test_one_covariate_has_the_effect_sizes_of_their_definitions():
    b = np.random.default_rng(1).normal([-1, 0.4, 1, -0.1], 0.2, (40_000, 4))
    table = effects_table(fit_of(problem_with(RW, arrange(TRIALS), coded("x")), b))
    rate, temperature = table.iloc[1], table.iloc[3]
    assert_allclose([rate["lower"], rate["upper"]], norm(0.4, 0.2).interval(0.95), atol=0.01)
    assert rate["standardized"] == pytest.approx(2, abs=0.03)
    assert temperature["p_negative"] == pytest.approx(norm.cdf(0.5), abs=0.01)
    assert temperature["sign_error"] == pytest.approx(norm.sf(0.5), abs=0.01)
    assert rate["f2"] == pytest.approx(np.median(b[:, 1] ** 2 / 0.25))
    assert rate["natural_mean"] == pytest.approx(np.mean(expit(b[:, :2].sum(1)) - expit(b[:, 0])))


def test_a_natural_group_effect_is_the_difference_from_the_reference_group():
    covariates = coded("site")
    problem = problem_with(RW, arrange(TRIALS), covariates)
    b = np.array([-1, 2, -1.5, 0, 0, 0]) + np.array([[1e-9], [-1e-9]])
    p, q, r = expit(problem.hierarchy.X[[0, 6, 9], 0] @ b[0])
    table = effects_table(fit_of(problem, b), covariates.origins)
    assert_allclose(table["natural_mean"][1:3], [q - p, r - p], rtol=1e-6)


def test_f2_counts_only_the_variance_that_other_terms_do_not_explain():
    covariates = coded("x + dose")
    b = np.array([0, 0.4, 1, 0, 0, 0]) + np.array([[1e-9], [-1e-9]])
    table = effects_table(fit_of(problem_with(RW, arrange(TRIALS), covariates), b))
    shared = sm.OLS(TABLE["x"], sm.add_constant(TABLE["dose"])).fit().rsquared
    assert table["f2"][1] == pytest.approx(0.4**2 * (1 - shared) / 0.25)


def test_at_most_one_null_experiment_in_twenty_claims_a_sign():
    errors = norm.sf(np.abs(np.random.default_rng(2).normal(size=(4000, 18))))
    claims = control_signs(pd.Series(errors.ravel()), 18)["significant"].to_numpy(bool)
    assert 0.035 < claims.reshape(errors.shape).any(axis=1).mean() < 0.06


@pytest.mark.parametrize("main_effect", [False, True])
def test_the_treatment_model_has_the_terms_of_the_paper(main_effect):
    change = TABLE["a:b"].rename("change").where(np.arange(N) < 10)
    course = Course(TABLE["x"], change, (TABLE["dose"] / 10).rename("cbt"))
    fixed = longitudinal(TIME, coded("1"), course, "here", main_effect).fixed
    paper = {"Intercept", "time", "x", "cbt", "time:change", "time:cbt", "x:cbt", "time:change:cbt"}
    assert set(fixed) == paper | ({"change", "change:cbt"} if main_effect else set())
    assert len(fixed) == N + 8 and fixed.notna().all(axis=None)
    first, later = (fixed.xs(session, level="session") for session in ("pre", "post"))
    assert (first.filter(like="time") == 0).all(axis=None)
    assert_allclose(first["x"], zscore(TABLE["x"], ddof=1))
    assert_allclose(later["time:change:cbt"], zscore(change[:8], ddof=1) * course.treated[:8])


def test_halves_are_alternate_blocks_of_each_condition():
    blocks = pd.DataFrame({"block": np.repeat(range(1, 8), 2), "choice": "A"})
    blocks = blocks.assign(participant_id="sub-1", condition=np.repeat(list("glglggl"), 2))
    halves = split_halves(blocks).groupby("block")["session"].agg(set)
    assert halves.tolist() == [{h} for h in ["odd", "odd", "even", "even", "odd", "even", "odd"]]


def test_a_vague_reliability_has_no_median():
    r = np.linspace([0.5, -0.8], [0.9, 0.8], 1001)
    correlation = np.ones((1, 1001, 2, 2, 2)) * r[..., None, None]
    problem = problem_with(RW, arrange(BOTH), two_occasions(TIME), correlated=True)
    table = reliability_table(fit_of(problem, np.zeros((1001, 4)), correlation=correlation))
    assert_allclose(table[["median", "upper"]], [[0.7, 0.89], [np.nan, 0.76]])
