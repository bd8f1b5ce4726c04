import numpy as np
import pandas as pd
import pytest

from bids_app.checks.measures import scored_choices
from bids_app.checks.predictive import learning_curves
from bids_app.models.catalogue import RULES, get_model
from bids_app.models.evaluate import signals
from bids_app.models.sequences import arrange
from bids_app.simulation.agents import Agents
from bids_app.simulation.population import typical_population
from bids_app.simulation.replay import Replay
from bids_app.simulation.studies import Source, simulate
from bids_app.simulation.tasks import BETTER, bandit_task, reversal_task

RW = get_model("rw")


def learners(n, n_options=2):
    return Agents(RW, np.tile([0, 0.8], (n, 1)), n_options)


def replayed(trials, model, theta, **source):
    return Source("x", **source).play(trials, model, theta, np.random.default_rng(1))[0]


def awkward_trials(n_people=4, n=60):
    """Two or three of four options on offer, with misses, hidden outcomes and a flag of its own."""
    rng, rows = np.random.default_rng(0), []
    for i in range(n_people * n):
        offer = sorted(rng.choice(["a", "b", "go", "z"], rng.integers(2, 4), replace=False))
        choice = None if rng.random() < 0.1 else rng.choice(offer)
        outcome = np.nan if choice is None or rng.random() < 0.2 else rng.integers(2)
        rows.append((f"sub-{i // n}", 1 + i % n // 40, "|".join(offer), choice, outcome))
    trials = pd.DataFrame(rows, columns=["participant_id", "block", "options", "choice", "outcome"])
    return trials.assign(extreme=(trials["outcome"] == 0) * 1)


@pytest.mark.parametrize("rule", RULES)
def test_agents_give_real_choices_the_probabilities_of_the_likelihood(rule):
    model = get_model(f"{rule}+lapse")
    pairs = bandit_task(learners(3), np.random.default_rng(0), 2, 12).iloc[:-5]
    sequences = arrange(pairs if model.rule.two_options else awkward_trials(3), "go")
    theta = np.array(
        [[p.prior_mean + shift for p in model.free.values()] for shift in (0.1, 0.2, 0.3)]
    )
    replay = Replay(sequences)
    p = replay.probabilities(model, theta)
    expected = signals(model, sequences, theta)["choice_probability"][sequences.row]
    np.testing.assert_allclose(p[replay.chosen, np.arange(p.shape[1])], expected, equal_nan=False)
    np.testing.assert_allclose(p.sum(axis=0), 1)


def test_a_replay_keeps_offers_misses_feedback_and_the_outcomes_of_the_same_choices():
    real = awkward_trials()
    new = replayed(real, RW, np.zeros((4, 2)), go="go")
    made, same = new.dropna(subset="choice"), new["choice"] == real["choice"]
    assert 0.2 < same.mean() < 0.6
    assert all(c in o.split("|") for c, o in zip(made["choice"], made["options"], strict=True))
    assert new[["choice", "outcome"]].isna().equals(real[["choice", "outcome"]].isna())
    assert new["outcome"][same].equals(real["outcome"][same])
    assert ((new["outcome"] == 0) == new["extreme"]).all()


def test_a_bias_to_go_chooses_the_go_response_whatever_its_place():
    new = replayed(awkward_trials(), get_model("rw+bias"), np.tile([0, 0, 30], (4, 1)), go="go")
    assert set(new.loc[new["options"].str.contains("go"), "choice"].dropna()) == {"go"}


def test_reversals_survive_a_replay():
    real = reversal_task(learners(60), np.random.default_rng(0))
    assert {Replay(arrange(real), None, known).rule for known in (None, real[BETTER])} == {
        "opposite"
    }
    new = replayed(real, get_model("random"), np.zeros((60, 1)))
    other = new[new["choice"] != real["choice"]]
    wins = (other["outcome"] > 0).groupby(other[BETTER]).mean()
    assert wins.tolist() == pytest.approx([0.3, 0.7], abs=0.03)


@pytest.mark.parametrize("n_options", [2, 3])
def test_reversals_survive_between_unequal_chances_if_the_better_option_is_known(n_options):
    rng, n = np.random.default_rng(0), 60
    agents, rounds = learners(n, n_options), []
    for trial in range(120):
        choice, best = agents.choose(rng), np.full(n, trial // 20 % n_options)
        won = rng.random(n) < np.where(choice == best, 0.8, 0.4)
        rounds.append(
            [np.arange(n), choice, best, agents.learn(choice, won, np.ones(1), np.zeros(1))]
        )
    person, choice, best, outcome = np.transpose(rounds, (1, 2, 0)).reshape(4, -1).astype(int)
    columns = {"participant_id": person, "choice": choice.astype(str), "outcome": outcome}
    real = pd.DataFrame(columns | {BETTER: (choice == best) * 1, "block": 1})
    real["options"] = "|".join("012"[:n_options])
    assert Replay(arrange(real), None, real[BETTER]).rule == "alike"
    new = replayed(real, get_model("random"), np.zeros((n, 1)))
    other = new[new["choice"] != real["choice"]]
    wins = other["outcome"].groupby(other["choice"].astype(int) == best[other.index]).mean()
    assert wins.tolist() == pytest.approx([0.4, 0.8], abs=0.05)


def test_options_that_pay_independently_keep_their_own_rates():
    rng, n = np.random.default_rng(0), 60
    agents, rates, rounds = learners(n), rng.choice([0.2, 0.8], (n, 2)), []
    for _ in range(100):
        choice = agents.choose(rng)
        won = rng.random(n) < rates[np.arange(n), choice]
        rounds.append([np.arange(n), choice, agents.learn(choice, won, np.ones(1), np.zeros(1))])
    person, choice, outcome = np.transpose(rounds, (1, 2, 0)).reshape(3, -1).astype(int)
    columns = {"participant_id": person, "choice": choice.astype(str), "outcome": outcome}
    real = pd.DataFrame(columns).assign(block=1, options="0|1")
    assert Replay(arrange(real)).rule == "nearby"
    new = replayed(real, get_model("random"), np.zeros((n, 1)))
    other = new[new["choice"] != real["choice"]]
    truth = rates[other["participant_id"], other["choice"].astype(int)]
    assert other["outcome"].groupby(truth).mean().tolist() == pytest.approx([0.2, 0.8], abs=0.05)


def test_the_true_model_follows_the_observed_curve_and_a_slow_learner_does_not():
    rng = np.random.default_rng(0)
    trials = bandit_task(learners(60), rng, 3, 20)
    replay, scored = Replay(arrange(trials)), scored_choices(trials)

    def inside(theta):
        curves = learning_curves(replay, scored, RW, np.tile(np.c_[theta], (60, 1, 40)), rng)
        return curves["observed"].between(curves["lower"], curves["upper"]).mean()

    assert inside([0, 0.8]) > 0.75
    assert inside([-3, 0.8]) < 0.4


def paper_study(source, n):
    population = typical_population(RW, source.example())
    return simulate(source, RW, population, n, np.random.default_rng(0)).trials


def test_browns_valences_take_turns_with_the_papers_outcomes_and_timing():
    trials = paper_study(Source("brown", ("loss", "reward")), 30)
    blocks = trials.drop_duplicates(["participant_id", "block"]).groupby("participant_id")
    assert set(blocks["condition"].first()) == {"loss", "reward"}
    assert (blocks["condition"].nth(0).to_numpy() != blocks["condition"].nth(1).to_numpy()).all()
    assert trials.groupby(["participant_id", "condition"]).size().min() == 50
    assert ((trials["outcome"] < 0) == (trials["condition"] == "loss")).all()
    framed = trials["outcome_onset"] - trials["onset"] - trials["response_time"]
    rest = trials.groupby("participant_id")["onset"].shift(-1) - trials["outcome_onset"] - 2
    assert [*framed.agg(["min", "max"]), *rest.agg(["min", "max"])] == pytest.approx(
        [2, 4, 1, 3], abs=0.02
    )


def test_queirazzas_task_takes_twenty_minutes_and_never_reverses_without_a_buffer():
    trials = paper_study(Source("queirazza"), 200)
    assert trials.groupby("participant_id")["onset"].max().mean() / 60 == pytest.approx(20.7, 0.02)
    age = scored_choices(trials, BETTER)["age"]
    # Five good choices, and a buffer of one trial at least.
    assert age[(age.shift(-1) == 1) & (trials["trial"] < 180)].min() == 6
