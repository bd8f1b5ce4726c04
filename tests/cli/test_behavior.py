"""The behavior level, through the command line."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.choices import OWN_MODEL, read_tsv, rlfmri, simulated, write_dataset
from tests.shared import REPOSITORY

EM = '[behavior]\nmethod = "em"\n'
FAILING = "[behavior.mcmc]\nwarmup = 10\ndraws = 10\n"


@pytest.fixture
def trials():
    return simulated("rw+stick", (-0.5, 1.3, 1), (0.7, 0.3, 0.2))[1]


@pytest.fixture
def behavior(tmp_path, trials, machine):
    """Write a dataset, run the level into `out`, and return the exit code."""

    def run(study=EM, *more, trials=trials, out="out"):
        root = write_dataset(tmp_path / "bids", trials, study)
        return rlfmri(root, tmp_path / out, "behavior", "--work-dir", machine.work_dir, *more)

    return run


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*.tsv")}


def test_the_true_model_wins_and_its_signals_follow_the_groups_mean(behavior, tmp_path, trials):
    assert behavior(EM + 'models = ["rw", "rw+stick", "wsls"]') == 0
    group = tmp_path / "out/group"
    comparison = read_tsv(group / "task-t_comparison.tsv").set_index("model")
    assert comparison["ibic"].idxmin() == comparison["selected"].idxmax() == "rw+stick"
    assert comparison.loc["rw+stick", "protected_exceedance"] > 0.9
    assert list(read_tsv(group / "task-t_desc-rwStick_parameters.tsv")) == [
        "participant_id",
        "learning_rate",
        "inverse_temperature",
        "stickiness",
    ]
    rate = read_tsv(group / "task-t_desc-rwStick_population.tsv")["natural"][0]
    events = read_tsv(tmp_path / "out/sub-03/beh/sub-03_task-t_desc-rwStick_events.tsv")
    values, errors = {}, []
    for row in trials[trials["participant_id"] == "sub-03"].itertuples():
        errors.append(row.outcome - values.get((row.block, row.choice), 0))
        values[row.block, row.choice] = values.get((row.block, row.choice), 0) + rate * errors[-1]
    assert_allclose(events["prediction_error"], errors)
    for table in (tmp_path / "out").rglob("*.tsv"):
        assert json.loads(table.with_suffix(".json").read_text())["Fingerprint"]


def test_individual_regressors_use_each_persons_own_rate(behavior, tmp_path):
    assert behavior(EM + 'regressor_parameters = "individual"') == 0
    for row in read_tsv(tmp_path / "out/group/task-t_desc-rw_parameters.tsv").itertuples():
        events = read_tsv(next((tmp_path / "out" / row.participant_id).rglob("*_events.tsv")))
        assert_allclose(
            events["weighted_prediction_error"], row.learning_rate * events["prediction_error"]
        )


def test_results_depend_on_neither_cores_nor_the_people_asked_for(behavior, tmp_path):
    study = EM + 'models = ["rw", "rw+stick"]'
    assert (
        behavior(study)
        == behavior(study, "--nprocs", 2, "--participant-label", "02", out="other")
        == 0
    )
    assert contents(tmp_path / "out") == contents(tmp_path / "other")


def test_only_what_changed_is_redone(behavior, tmp_path, trials):
    def written(name):
        return (tmp_path / f"out/logs/steps/task-t_{name}.json").stat().st_mtime_ns

    assert behavior(EM, "--random-seed", 7) == 0
    first = written("desc-rw_fit"), written("behavior")
    assert behavior() == 0
    assert (written("desc-rw_fit"), written("behavior")) == first
    assert behavior(EM + 'models = ["rw", "random"]') == 0
    assert written("desc-rw_fit") == first[0]
    assert behavior(trials=trials[:-1]) == 0
    assert written("desc-rw_fit") != first[0]
    assert not list((tmp_path / "out").rglob("*random*.tsv"))


def test_a_follow_up_cannot_alter_the_baseline(behavior, tmp_path, trials):
    study, baseline = EM + 'models = ["rw", "rw+stick"]', trials.assign(session="pre")
    later = simulated(means=(2, 0.5), seed=1)[1].assign(session="post")
    assert (
        behavior(study, trials=baseline)
        == behavior(study, trials=pd.concat([baseline, later]), out="both")
        == 0
    )
    assert contents(tmp_path / "out/sub-05/ses-pre") == contents(tmp_path / "both/sub-05/ses-pre")
    comparison = read_tsv(tmp_path / "both/group/task-t_comparison.tsv")
    assert dict(comparison.loc[comparison["selected"], ["session", "model"]].to_numpy()) == {
        "pre": "rw+stick",
        "post": "rw",
    }


def test_shared_and_split_parameters_are_compared_within_groups_too(behavior, tmp_path):
    parts = [
        simulated(means=(m, 1.5), spreads=(0.2, 0.1), seed=i)[1].assign(condition=c)
        for i, (c, m) in enumerate({"gain": -1.5, "loss": 1}.items())
    ]
    (tmp_path / "bids").mkdir()
    people = pd.DataFrame(
        {"participant_id": parts[0]["participant_id"].unique(), "mdd": ["yes", "no"] * 6}
    )
    people.to_csv(tmp_path / "bids/participants.tsv", sep="\t", index=False)
    study = f'condition = "condition"\n{EM}models = ["rw", "one_rate"]\ncompare_within = "mdd"\n'
    study += '[behavior.variants.one_rate]\nmodel = "rw"\nparameters.learning_rate.shared = true'
    assert behavior(study, trials=pd.concat(parts)) == 0
    within = read_tsv(tmp_path / "out/group/task-t_desc-within_comparison.tsv")
    assert list(within["n_group_parameters"]) == [8, 6, 8, 6]
    assert list(within.loc[within.groupby("level")["ibic"].idxmin(), "model"]) == ["rw", "rw"]
    assert set(within["n_people"]) == {6}
    rates = (
        read_tsv(tmp_path / "out/group/task-t_desc-rw_parameters.tsv")
        .groupby("condition")["learning_rate"]
        .mean()
    )
    assert_allclose(rates, [0.18, 0.73], atol=0.08)


def test_unequal_lengths_and_someone_who_never_switches(behavior, tmp_path, trials):
    trials = trials[
        trials["trial"]
        <= trials["participant_id"].map({"sub-01": 20, "sub-02": 17, "sub-03": 9}).fillna(120)
    ].copy()
    trials.loc[trials["participant_id"] == "sub-04", "choice"] = "A"
    trials.loc[trials["trial"] == 3, ["choice", "outcome"]] = np.nan
    trials.loc[trials["participant_id"] == "sub-05", "outcome"] = np.nan
    assert behavior(trials=trials) == 0
    assert (
        read_tsv(tmp_path / "out/group/task-t_comparison.tsv")["n_choices"][0] == len(trials) - 12
    )
    flags = read_tsv(tmp_path / "out/group/task-t_desc-rw_flags.tsv")
    assert {"sub-04", "sub-05"} <= set(flags["participant_id"])
    assert list(read_tsv(tmp_path / "out/group/task-t_trials.tsv"))[:4] == [
        "participant_id",
        "session",
        "run",
        "trial",
    ]
    events = read_tsv(tmp_path / "out/sub-03/beh/sub-03_task-t_desc-rw_events.tsv")
    assert (len(events), events["onset"][2]) == (9, 10)
    assert list(events.index[events["prediction_error"].isna()]) == [2]


def test_ones_own_model_is_sampled_and_saved_for_arviz(behavior, tmp_path):
    import arviz

    (tmp_path / "bids/code").mkdir(parents=True)
    shutil.copy(REPOSITORY / OWN_MODEL, tmp_path / "bids/code/mine.py")
    assert behavior('[behavior]\nmodels = ["mine.py+stick"]\nmcmc.draws = 1000', "--nprocs", 2) == 0
    stem = tmp_path / "out/group/task-t_desc-mineStick"
    draws = arviz.from_netcdf(f"{stem}_draws.nc")
    table = read_tsv(f"{stem}_parameters.tsv").set_index("participant_id")
    assert_allclose(
        draws.posterior["stickiness"].mean(("chain", "draw")).to_series(),
        table["stickiness"],
        atol=1e-5,
    )
    assert arviz.summary(draws, var_names=["b", "sigma"])["r_hat"].max() <= 1.01
    assert "real rate = inv_logit(" in stem.with_name(f"{stem.name}_model.stan").read_text()
    assert "gated_rate" in read_tsv(next((tmp_path / "out/sub-01").rglob("*_events.tsv")))


def test_a_failed_fit_stops_the_run_and_gives_no_numbers_unless_accepted(
    behavior, tmp_path, capsys
):
    assert behavior() == 0
    assert behavior(FAILING) == 65
    assert "No maps can be made" in (tmp_path / "out/group.html").read_text()
    assert "accept_failed_fits" in capsys.readouterr().err
    assert not read_tsv(tmp_path / "out/group/task-t_comparison.tsv")["converged"].any()
    assert not [
        *(tmp_path / "out").rglob("*_events.tsv"),
        *(tmp_path / "out").rglob("*_parameters.tsv"),
    ]
    assert behavior(FAILING) == 65
    assert behavior("[behavior]\naccept_failed_fits = true\n" + FAILING) == 0
    assert "failed its diagnostics" in (tmp_path / "out/group.html").read_text()


def test_a_failed_candidate_blocks_selection_but_not_a_named_model(behavior, monkeypatch, tmp_path):
    from bids_app.fitting import em, estimate

    def impatient(problem, rng, rounds):
        return em.fit_em(problem, rng, 1 if problem.model.name == "kalman" else rounds)

    monkeypatch.setattr(estimate, "fit_em", impatient)
    study = EM + 'models = ["rw", "kalman"]\n'
    assert behavior(study) == behavior(study + 'regressor_model = "kalman"') == 65
    assert behavior(study + 'regressor_model = "rw"') == 0
    assert not list((tmp_path / "out").rglob("*kalman*.tsv"))


def test_without_cmdstan_mcmc_says_how_to_get_it(behavior, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    assert behavior("") == 66
    assert "rlfmri-tools install-cmdstan" in capsys.readouterr().err
    assert behavior() == 0


def test_a_dry_run_tells_what_was_understood_and_writes_nothing(behavior, tmp_path, capsys):
    assert behavior("", "--dry-run") == 0
    printed = capsys.readouterr().out
    assert "1,440" in printed
    assert "Win-stay" in printed
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("study", "arguments", "code", "words"),
    [
        ("", "bids out run", 17, "level"),
        ("", "bids out", 64, "required"),
        ("", "bids out group --nprocs 0", 64, "--nprocs"),
        ("", "nothing out behavior", 66, "no folder"),
        ("", "bids/code out behavior", 16, "sub-*"),
        ("", "bids out behavior --config absent.toml", 66, "absent.toml"),
        ("", "bids out behavior --participant-label 99", 18, "sub-99"),
        ("", "bids out participant", 66, "fmriprep"),
        ("", "bids out group", 66, "participant level"),
        ("", "bids bids behavior", 73, "never written"),
        ("", "bids bids/sub-01/out behavior", 73, "never written"),
        ("", "bids bids/derivatives/fmriprep behavior", 73, "never written"),
        ("", "bids other behavior", 73, "did not make"),
        ("", "bids other/dataset_description.json behavior", 73, "cannot be written"),
        ("[behaviour]", "bids out behavior", 64, 'Did you mean "behavior"'),
        ("[behavior]\nmethod = 'vb'", "bids out behavior", 64, "behavior.method"),
        ("[behavior\n", "bids out behavior", 64, "line 6"),
        ("columns.chosen_value = 'trial'", "bids out behavior", 64, "also a model's signal"),
        ("response_time = 'rt'", "bids out behavior", 65, "sub-01_task-t_events.tsv"),
    ],
)
def test_bad_input_gets_a_message_and_its_exit_code(
    study, arguments, code, words, trials, tmp_path, monkeypatch, capsys
):
    write_dataset(tmp_path / "bids", trials, study)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/dataset_description.json").write_text('{"GeneratedBy": [{"Name": "x"}]}')
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.rglob("*"))
    assert rlfmri(*arguments.split()) == code
    assert words in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before


def test_help_imports_nothing_heavy():
    code = "import sys, bids_app.cli.tools as t; t.build_parser(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pandas", "pydantic", "nipype"} & set(loaded)
