"""The readable Stan, the kernel inside the hierarchy, and NumPy describe one posterior."""

import re
import subprocess

import cmdstanpy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bids_app.fitting.compiled import Kernel
from bids_app.fitting.em import fit_em
from bids_app.fitting.problem import Problem
from bids_app.fitting.stan_data import hierarchy_data
from bids_app.fitting.toolchain import compiled_hierarchy, compiled_program, compiler
from bids_app.models.readable import readable_data, readable_program
from bids_app.models.sequences import arrange
from bids_app.models.trace import Shape
from tests.choices import EVERY_MODEL, awkward_trials, model_named, simulated, typical_theta


def log_density(program, data, point):
    """Return Stan's log density, and its gradient in Stan's own coordinates."""
    model = cmdstanpy.CmdStanModel(exe_file=program)
    row = model.log_prob(point, data, jacobian=False, sig_figs=16).to_numpy()[0]
    return row[0], row[1:]


def log_posterior(problem, b, sigma, u):
    """Written out with SciPy, in the centred form, up to a constant."""
    priors, spreads = problem.hierarchy.coefficients, problem.hierarchy.spreads
    return (
        stats.norm.logpdf(b, priors.prior_mean, priors.prior_sd).sum()
        + stats.t.logpdf(sigma, spreads.df, scale=spreads.scale).sum()
        + stats.norm.logpdf(u, scale=sigma).sum()
        + problem.log_likelihood(b, u[..., None]).sum()
    )


def random_point(problem, rng):
    hierarchy = problem.hierarchy
    b = np.repeat(
        typical_theta(problem.model, 1, rng, 0.2)[0], hierarchy.X.shape[2] // hierarchy.X.shape[1]
    )
    return {
        "b": b,
        "sigma": rng.uniform(0.1, 0.3, len(b)),
        "z": rng.standard_normal(len(b) * hierarchy.n_people),
    }


def test_the_guide_changes_the_coordinates_but_not_the_posterior(machine):
    rng = np.random.default_rng(0)
    problem = Problem.plain(model_named("rw"), arrange(simulated()[1]))
    data = hierarchy_data(problem.hierarchy, fit_em(problem, rng))
    data |= Kernel(problem.model, problem.sequences, machine.cache).stan_data()
    assert data["information"].min() > 0
    gaps = []
    for point in (random_point(problem, rng) for _ in range(3)):
        # The normal posterior of an effect with prior SD `spread`, given the guide.
        spread = np.repeat(point["sigma"], problem.hierarchy.n_people)
        variance = 1 / (spread**-2 + data["information"])
        mean = variance * data["information"] * (data["estimate"] - data["centring"] @ point["b"])
        u = (mean + np.sqrt(variance) * point["z"]).reshape(2, -1).T
        expected = (
            log_posterior(problem, point["b"], point["sigma"], u) + np.log(variance).sum() / 2
        )
        gaps.append(log_density(compiled_hierarchy(machine.cache), data, point)[0] - expected)
    assert np.ptp(gaps) < 1e-8


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_every_models_program_is_valid_stan(name, tmp_path):
    compiler()
    (tmp_path / "model.stan").write_text(readable_program(model_named(name), Shape()))
    subprocess.run([f"{cmdstanpy.cmdstan_path()}/bin/stanc", tmp_path / "model.stan"], check=True)


@pytest.mark.acceptance
@pytest.mark.parametrize("task", ["pairs", "awkward"])
def test_readable_stan_the_kernel_and_numpy_agree_for_every_model(task, machine):
    rng, problems = np.random.default_rng(2), []
    for model in map(model_named, EVERY_MODEL):
        trials = awkward_trials(model, rng)
        trials = trials[trials["options"] == "A|B"].dropna() if task == "pairs" else trials
        problems.append(Problem.plain(model, arrange(trials)))
    program = compiled_program(_all_in_one(problems), machine.cache)
    for which, problem in enumerate(problems):
        data = hierarchy_data(problem.hierarchy)
        plain = (
            data
            | readable_data(problem.sequences)
            | {"which": which, "n_options": problem.sequences.shape.n_options}
        )
        fast = data | Kernel(problem.model, problem.sequences, machine.cache).stan_data()
        gaps = []
        for point in (random_point(problem, rng) for _ in range(2)):
            density, gradient = log_density(program, plain, point)
            fast_density, fast_gradient = log_density(
                compiled_hierarchy(machine.cache), fast, point
            )
            assert density == pytest.approx(fast_density, rel=1e-10), problem.model.name
            assert_allclose(
                gradient, fast_gradient, rtol=1e-8, atol=1e-8, err_msg=problem.model.name
            )
            u = point["z"].reshape(len(point["b"]), -1).T * point["sigma"]
            jacobian = len(u) * np.log(point["sigma"]).sum()
            gaps.append(density - log_posterior(problem, point["b"], point["sigma"], u) - jacobian)
        assert np.ptp(gaps) < 1e-8, problem.model.name


def _all_in_one(problems):
    """Join the models' programs, to compile Stan's headers once: `which` picks the likelihood."""
    functions, calls, declarations = [], [], {}
    for which, problem in enumerate(problems):
        text = readable_program(problem.model, problem.sequences.shape)
        text = text.replace("log_likelihood(", f"log_likelihood_{which}(")
        functions.append(re.search(r"functions \{\n(.*?)\n\}\ndata", text, re.S)[1])
        call = re.search(r"target \+= log_likelihood.*", text)[0]
        calls.append(f"if (which == {which}) {call}")
        trial_data = re.search(r"  int n_sequences;\n.*?\n(?=\})", text, re.S)[0]
        declarations |= dict.fromkeys(re.sub(r", \d+\]", ", n_options]", trial_data).splitlines())
    text = text.replace(functions[-1], "\n".join(functions)).replace(call, "\n".join(calls))
    return text.replace(trial_data, "\n".join(["int which; int n_options;", *declarations, ""]))
