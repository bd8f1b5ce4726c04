"""EM, the evidence integral and MCMC, against planted truth and against slower, plainer methods."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import logsumexp

from benchmarks import sbc
from benchmarks.cohorts import queirazza_cohort
from bids_app.fitting.comparison import (
    integrated_bic,
    leave_one_choice_out,
    random_effects_selection,
    smoothed_scores,
)
from bids_app.fitting.diagnostics import diagnosed
from bids_app.fitting.em import fit_em
from bids_app.fitting.estimate import estimate
from bids_app.fitting.evidence import log_evidence
from bids_app.fitting.hierarchy import INTERCEPT, build_hierarchy
from bids_app.fitting.mcmc import sample
from bids_app.fitting.problem import Problem
from bids_app.models.candidates import changed
from bids_app.models.evaluate import pointwise_log_likelihood
from bids_app.models.sequences import arrange
from bids_app.settings.behavior import Behavior, Mcmc, ParameterChange
from bids_app.simulation.agents import Agents
from bids_app.simulation.tasks import bandit_task
from tests.choices import model_named, simulated
from tests.shared import REPOSITORY, shared

BRIEF = Mcmc(chains=2, warmup=200, draws=500)


def rng(seed=0):
    return np.random.default_rng(seed)


def rw_problem(trials):
    return Problem.plain(model_named("rw"), arrange(trials))


@pytest.fixture(scope="module")
def problem():
    return rw_problem(simulated(people=16)[1])


@pytest.fixture(scope="module")
def posterior(problem, machine):
    return sample(problem, Mcmc(draws=1000), rng(), machine)


def test_em_ends_at_the_fixed_point_of_its_equations(problem):
    """Modes and Hessians are found anew, person by person, by SciPy."""
    fit = fit_em(problem, rng())
    modes, variances = [], []
    for _, rows in simulated(people=16)[1].groupby("participant_id"):
        alone = rw_problem(rows)

        def loss(u, alone=alone):
            return (
                -alone.log_likelihood(fit.b, u[None, :, None])[0, 0]
                + ((u / fit.sigma) ** 2).sum() / 2
            )

        modes.append(optimize.minimize(loss, np.zeros(2)).x)
        hessian = optimize.approx_fprime(
            modes[-1], lambda u: optimize.approx_fprime(u, loss, 1e-4), 1e-4
        )
        variances.append(np.diag(np.linalg.inv(hessian)))
    assert not fit.failures
    assert_allclose(fit.u, modes, atol=2e-3)
    assert_allclose(np.mean(modes, axis=0), 0, atol=2e-3)
    assert_allclose(np.mean(np.square(modes) + variances, axis=0), fit.sigma**2, rtol=0.01)


def test_em_does_not_depend_on_the_names_of_people_or_the_unit_of_outcomes():
    trials = simulated(people=16)[1]
    renamed = trials["participant_id"].map(lambda name: f"sub-{99 - int(name[4:])}")
    fit = fit_em(rw_problem(trials), rng())
    other = fit_em(
        rw_problem(trials.assign(participant_id=renamed, outcome=100 * trials["outcome"])), rng()
    )
    assert_allclose(other.theta[::-1] + np.array([0, np.log(100)]), fit.theta, atol=0.01)


def test_em_leaves_a_narrow_and_wrong_start(problem):
    narrow = changed(problem.model, {"learning_rate": ParameterChange(prior_mean=2, prior_sd=0.01)})
    assert_allclose(
        fit_em(Problem.plain(narrow, problem.sequences), rng()).b,
        fit_em(problem, rng()).b,
        atol=0.02,
    )


@pytest.mark.acceptance
def test_em_settles_though_someone_swaps_between_two_modes():
    trials = queirazza_cohort(1, 100)
    fit = fit_em(Problem.plain(model_named("dynamic+stick"), arrange(trials)), rng())
    assert not fit.failures
    assert 0.1 < fit.diagnostics["drift"] < 0.5


def test_an_em_fit_that_has_not_settled_says_so(problem):
    assert "not settled" in fit_em(problem, rng(), rounds=3).failures[0]


def test_the_evidence_equals_quadrature_within_its_stated_error(problem):
    fit = fit_em(problem, rng())
    axis = np.linspace(-6, 6, 121)
    grid = np.stack(np.meshgrid(axis, axis)).reshape(2, -1)
    u = np.broadcast_to(fit.sigma[:, None] * grid, (16, *grid.shape))
    exact = logsumexp(
        problem.log_likelihood(fit.b, u) + stats.norm.logpdf(grid).sum(0), 1
    ) + 2 * np.log(0.1)
    found = [integrated_bic(fit, log_evidence(fit, rng(seed), 1024)) for seed in range(12)]
    errors = np.array([f["ibic"] for f in found]) - (-2 * exact.sum() + 4 * np.log(16 * 120))
    assert abs(errors.mean()) < found[0]["ibic_error"] < 0.5
    assert 0.4 < errors.std() / found[0]["ibic_error"] < 1.6


def test_random_effects_selection_matches_spm():
    evidence = [
        (-100, -103),
        (-88, -86.5),
        (-120, -124),
        (-95, -95.5),
        (-110, -109),
        (-101, -106),
        (-99, -101),
        (-93, -97),
    ]
    found = random_effects_selection(np.array(evidence, float))
    assert_allclose(found["expected_frequency"], [0.8023, 0.1977], atol=1e-3)
    assert_allclose(found["exceedance"], [0.9813, 0.0187], atol=1e-3)
    assert_allclose(found["protected_exceedance"], [0.7886, 0.2114], atol=1e-3)


def test_exceedance_among_several_models_matches_dirichlet_draws():
    found = random_effects_selection(rng().normal(0, 3, (20, 4)))
    draws = rng().dirichlet(found["expected_frequency"] * 24, 100_000)
    assert_allclose(found["exceedance"], np.bincount(draws.argmax(1)) / 100_000, atol=0.005)


def test_loo_matches_arviz(posterior):
    import arviz

    problem = posterior.problem
    pointwise = np.concatenate(
        list(pointwise_log_likelihood(problem.model, problem.sequences, posterior.theta_draws(4)))
    )
    expected = arviz.loo(
        arviz.from_dict(log_likelihood={"y": pointwise.T[None]}), reff=1, scale="deviance"
    )
    found = leave_one_choice_out(posterior)
    assert found["looic"] == pytest.approx(expected.elpd_loo, abs=0.1)
    assert found["looic_error"] == pytest.approx(expected.se, rel=1e-3)


@pytest.mark.parametrize("tied", [1000, 500, 90])
def test_loo_of_a_choice_whose_worst_draws_tie_is_the_harmonic_mean(tied):
    log_likelihood = np.sort(-rng().exponential(0.3, (1, 1000)))
    log_likelihood[:, :tied] = log_likelihood[0, tied - 1]
    assert_allclose(
        smoothed_scores(log_likelihood)[0],
        np.log(stats.hmean(np.exp(log_likelihood[0]))),
        atol=1e-3,
    )


def test_each_diagnostic_can_fail_a_fit_alone(posterior):
    def failures(**changes):
        return " ".join(
            diagnosed(replace(posterior, draws=replace(posterior.draws, **changes))).failures
        )

    draws = posterior.draws
    one_chain = (np.arange(4) == 0)[:, None, None]
    stray = draws.u.copy()
    stray[0, :, 3, 0] += 2
    assert failures() == ""
    assert failures(sampler={"diverging": np.arange(4000) < 4}).startswith(
        "0.10% of draws diverged"
    )
    assert failures(sigma=draws.sigma + 0.2 * one_chain).startswith("group-level R-hat")
    assert "bulk ESS" in failures(sigma=np.repeat(draws.sigma[:, ::20], 20, axis=1))
    assert failures(u=stray).startswith("individual R-hat")
    assert "R-hat is nan" in failures(sigma=np.ones_like(draws.sigma))


def test_a_failing_fit_is_retried_twice_with_double_the_draws(problem, machine):
    fit = estimate(problem, Behavior(mcmc=Mcmc(warmup=10, draws=10)), rng(), machine)
    assert fit.failures
    assert (fit.diagnostics["attempts"], fit.diagnostics["draws"]) == (3, 40)


def test_the_same_seed_gives_the_same_draws_on_any_number_of_cores(problem, machine):
    one, two = (sample(problem, BRIEF, rng(), replace(machine, cores=n)).draws.u for n in (1, 2))
    assert (one == two).all()


def two_conditions(people=40):
    """A learning rate shared by conditions, an inverse temperature that is not, and a symptom."""
    generator, model = rng(3), model_named("rw")
    symptom = stats.zscore(generator.standard_normal(people))
    rate = -0.5 + 0.7 * symptom + 0.3 * generator.standard_normal(people)
    tables = []
    for condition, mean in {"gain": 1.7, "loss": 1.0}.items():
        theta = np.column_stack([rate, mean + 0.2 * generator.standard_normal(people)])
        tables.append(
            bandit_task(Agents(model, theta), generator, 6, 20).assign(condition=condition)
        )
    model = changed(model, {"learning_rate": ParameterChange(shared=True)})
    sequences = arrange(pd.concat(tables))
    terms = pd.DataFrame({INTERCEPT: 1.0, "symptom": np.repeat(symptom, 2)})
    return Problem(model, sequences, build_hierarchy(model, sequences.units, terms))


@pytest.mark.parametrize("method", ["em", "mcmc"])
def test_shared_and_split_parameters_and_a_covariate_are_recovered(method, machine):
    problem = two_conditions()
    fit = fit_em(problem, rng()) if method == "em" else sample(problem, BRIEF, rng(), machine)
    assert list(problem.hierarchy.coefficients["condition"].fillna("")) == [
        "",
        "",
        "gain",
        "gain",
        "loss",
        "loss",
    ]
    assert_allclose(fit.b, [-0.5, 0.7, 1.7, 0, 1.0, 0], atol=0.2)
    assert (fit.theta[::2, 0] == fit.theta[1::2, 0]).all()


def test_the_benchmarks_baseline_is_the_agreed_one():
    assert (REPOSITORY / "benchmarks/plain_loop.stan").read_bytes() == shared(
        "baselines/plain_loop.stan"
    ).read_bytes()


@pytest.mark.acceptance
def test_simulation_based_calibration_of_browns_model(machine):
    shares = np.array([sbc.study(seed, machine.work_dir)[0] for seed in range(60)])
    p = sbc.p_values(shares)
    assert p.min() > 0.05 / p.size
    assert 0.85 < (np.abs(shares - 0.5) < 0.45).mean() < 0.95
