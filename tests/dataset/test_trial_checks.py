import numpy as np
import pytest

from bids_app.dataset.trial_checks import MOST_OPTIONS, MOST_TRIALS
from tests.dataset.studies import FILE, load, refusal, values, write, write_people

COUNT = 60


def person(seed, choices="AB", outcomes=(0, 1), **columns):
    random = np.random.default_rng(seed)
    drawn = {
        "choice": random.choice(list(choices), COUNT),
        "reward": random.choice(outcomes, COUNT),
    }
    return {name: list(column) for name, column in (drawn | columns).items()}


@pytest.mark.parametrize("other", [(0, 100), (-1, 1), (0, 1, 100), (100,), (0, 1, -99)])
@pytest.mark.parametrize("majority", [1, 3])
def test_people_with_different_outcome_codings_stop_the_run(tmp_path, other, majority):
    write_people(tmp_path, person(9, outcomes=other), *map(person, range(majority)))
    assert FILE in refusal(tmp_path)
    assert "not among task.outcome.values" in refusal(
        tmp_path, 'outcome = { column = "reward", values = [0, 1] }'
    )


def test_losses_written_without_their_sign_by_one_person_stop_the_run(tmp_path):
    people = [
        person(0, valence=["gain", "loss"] * 30, reward=[1, loss, 0, 0] * 15)
        for loss in (1, -1, -1)
    ]
    write_people(tmp_path, *people)
    assert f"{FILE}: line 3 (1.0)" in refusal(tmp_path, 'condition = "valence"')


def test_magnitudes_are_kept_and_a_hundredfold_scale_is_refused(tmp_path):
    amounts = np.linspace(0.2, 0.8, 50).round(3)
    people = [person(seed, outcomes=amounts) for seed in range(3)]
    write_people(tmp_path, *people)
    assert values(load(tmp_path)["outcome"])[:COUNT] == people[0]["reward"]
    write_people(tmp_path, person(0, outcomes=100 * amounts))
    assert "not coded alike" in refusal(tmp_path)
    assert "outside" in refusal(tmp_path, 'outcome = { column = "reward", range = [0, 1] }')


def test_someone_who_always_wins_with_one_option_is_kept(tmp_path):
    write_people(tmp_path, person(0), person(1, choices="A", outcomes=[1]))
    assert set(load(tmp_path)["options"]) == {"A|B"}


@pytest.mark.parametrize(
    ("code", "every", "reward"), [(3, 30, None), (-99, 3, None), (0, 4, 0), ("None", 3, None)]
)
def test_a_code_for_a_miss_never_becomes_an_option(tmp_path, code, every, reward):
    people = [person(seed, choices="12") for seed in range(4)]
    for table in people:
        table["choice"][::every] = [code] * (COUNT // every)
        if reward is not None:
            table["reward"][::every] = [reward] * (COUNT // every)
    write_people(tmp_path, *people)
    assert f"may not be options: {code}." in refusal(tmp_path)
    assert f"line 2 ('{code}')" in refusal(tmp_path, "options = [1, 2]")
    trials = load(tmp_path, f'choice = {{ column = "choice", missing = "{code}" }}')
    assert trials["choice"].isna().mean() == 1 / every


@pytest.mark.parametrize("arms", ["ABC", "ABCD"])
def test_arms_that_everyone_tries_need_no_declaration(tmp_path, arms):
    people = [person(seed, choices=arms) for seed in range(4)]
    write_people(tmp_path, *(table | {"key": table["choice"]} for table in people))
    assert set(load(tmp_path)["options"]) == {"|".join(arms)}


@pytest.mark.parametrize(
    ("order", "settings", "divider"),
    [
        (["AB", "CD"] * 30, "", 'the column "pair"'),
        (["AB", "BC", "AC"] * 20, "", 'the column "pair"'),
        (["AB"] * 30 + ["CD"] * 30, 'block = "pair"', "block"),
    ],
)
def test_pairs_are_not_taken_for_one_large_bandit(tmp_path, order, settings, divider):
    random = np.random.default_rng(0)
    picks = [[random.choice(list(pair)) for pair in order] for _ in range(4)]
    write_people(tmp_path, *(person(0, pair=order, choice=choice) for choice in picks))
    assert f"a few at a time, by {divider}" in refusal(tmp_path, settings)
    for declared in ('options = { column = "pair", extract = "{}{}" }', 'condition = "pair"'):
        assert values(load(tmp_path, declared)["options"]) == list(map("|".join, order)) * 4


def test_options_that_differ_by_person_must_be_declared(tmp_path):
    write_people(tmp_path, person(0), person(1, choices="CD"))
    assert "by person" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("columns", "settings", "cause"),
    [
        ({"onset": range(0, 4000 * COUNT, 4000)}, "", "task.onset seems to be in milliseconds"),
        ({"duration": [1500] * COUNT}, "", "task.duration seems to be in milliseconds"),
        ({"x": [450] * COUNT}, 'response_time = "x"', "response_time seems to be in milliseconds"),
        (
            {},
            'outcome_onset = { value = 900, since = "cue" }',
            "outcome_onset seems to be in milli",
        ),
        ({}, 'onset = { column = "onset", scale = 0.001 }', "too small for seconds"),
        ({"x": [2] * COUNT}, 'outcome_onset = "x"', "outcome comes before its cue"),
        ({"x": [-99] * COUNT}, 'response_time = "x"', "is negative"),
        ({"onset": [-99, *range(1, COUNT)]}, "", "code for n/a"),
        ({"onset": [0, *range(COUNT - 1)]}, "", "not after the one before"),
        ({"onset": [90, None, *range(COUNT - 2)]}, "", "its place is unknown"),
        ({"reward": ["win"] * COUNT}, "", "is not a number"),
        ({}, 'outcome = { column = "reward", recode = { 1 = 1 } }', "recode does not cover"),
        ({}, 'choice = { column = "choice", extract = "key {}" }', "does not have the form"),
        ({}, 'outcome = "gain"', 'There is no column "gain". Correct task.outcome'),
        ({"x": ["practice", "main"] * 30}, 'leave_out = { x = "practise" }', "fits no row"),
        ({"x": [1, None] * 30}, 'condition = "x"', "task.condition is n/a"),
        ({"x": list(range(30)) * 2}, 'trial = "x"', "several values in one trial"),
        ({"x": [None, *range(1, COUNT)]}, 'trial = "x"', "belongs to no trial"),
        ({"choice": ["A", None, "B", None] * 15}, "", "no choice on 50% of trials"),
        ({"reward": [None] * COUNT}, "", "No trial has both"),
        ({"choice": [None] * COUNT}, "", "Fewer than two options"),
        ({"x": [2] * COUNT}, 'extreme = "x"', "task.extreme"),
        ({}, 'go = "press"', "not among the options"),
        ({}, 'options = ["A", "B", "a"]', "distinct options"),
        ({}, 'leave_out_files = "*run-3*"', "fits no path"),
        ({}, 'leave_out = { choice = "*" }', "No trials are left"),
    ],
)
def test_trials_that_cannot_be_meant_are_refused(tmp_path, columns, settings, cause):
    write_people(tmp_path, person(0, **columns))
    assert cause in refusal(tmp_path, settings)


def test_all_problems_are_reported_at_once_by_file_and_line(tmp_path):
    write_people(
        tmp_path,
        {"choice": "ABA", "reward": [1, "oops", 0]},
        {"choice": "ABX", "reward": [1, 0, 0]},
        {"choice": "ABA"},
        "onset,choice,reward\n",
    )
    message = refusal(tmp_path, 'options = ["A", "B"]')
    for place in ["01_task-t_events.tsv: line 3 ('oops')", "02_task-t_events.tsv: line 4 ('X')"]:
        assert place in message
    assert "sub-03_task" in message
    assert "sub-04_task" in message


def test_sessions_beyond_the_limits_are_refused(tmp_path):
    half = MOST_TRIALS // 2 + 1
    write(tmp_path, FILE, {"choice": "AB" * half, "reward": [0, 1] * half})
    assert "limit of 20,000 trials" in refusal(tmp_path)
    write(tmp_path, FILE, {"choice": [1, 2], "reward": [0, 1]})
    assert "limit of 1,000 options" in refusal(tmp_path, f"options = {[*range(MOST_OPTIONS + 1)]}")


def test_blanks_beside_a_single_outcome_value_are_not_taken_for_no_feedback(tmp_path):
    write_people(tmp_path, {"choice": "AB" * 15, "reward": [1, None, 1] * 10})
    assert "Every outcome is 1 or blank" in refusal(tmp_path)
    mended = load(tmp_path, 'outcome = { column = "reward", recode = { 1 = 1, "n/a" = 0 } }')
    assert list(mended["outcome"]) == [1, 0, 1] * 10


def test_an_outcome_outside_any_trial_is_refused(tmp_path):
    write_people(
        tmp_path,
        {"n": [1, 1, 2, None], "choice": ["A", None, "B", None], "reward": [None, 1, None, 0]},
    )
    assert "An outcome belongs to no trial" in refusal(tmp_path, 'trial = "n"')


def test_a_marker_applies_to_the_trial_at_its_onset_though_listed_after_it(tmp_path):
    kinds, rewards = ["A", "gain", "B", "A", "loss", "B"], [1, None, 0, 0, None, 1]
    write_people(tmp_path, {"onset": [0, 0, 5, 10, 10, 15], "choice": kinds, "reward": rewards})
    settings = """
        keep = { choice = ["A", "B"] }
        block = { starts = { choice = ["gain", "loss"] } }
        condition = { column = "choice", rows = { choice = ["gain", "loss"] }, carry = true }
    """
    trials = load(tmp_path, settings)
    assert list(trials["block"]) == [1, 1, 2, 2]
    assert list(trials["condition"]) == ["gain", "gain", "loss", "loss"]


def test_a_flag_for_misses_that_never_fits_is_refused_unless_nobody_missed(tmp_path):
    table = {"choice": "ABAB", "reward": [1, 0, 0, 1]}
    write_people(tmp_path, table | {"slow": [False, True, False, False]})
    assert "task.missed fits no row" in refusal(tmp_path, "missed = { slow = 1 }")
    write_people(tmp_path, table | {"slow": [0, 0, 0, 0]})
    assert load(tmp_path, "missed = { slow = 1 }")["choice"].notna().all()


def test_interleaved_pairs_are_not_taken_for_blocks(tmp_path):
    write_people(tmp_path, {"choice": "AAB" * 10, "reward": [1, 0] * 15, "pair": "xyyxy" * 6})
    assert "task.state" in refusal(tmp_path, 'block = "pair"')
