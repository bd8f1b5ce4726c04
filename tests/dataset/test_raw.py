import pytest

from bids_app.dataset import raw
from bids_app.dataset.raw import without_events
from bids_app.errors import NoMatchError
from tests.dataset.studies import FILE, load, refusal, task, values, write

RUN = {"choice": "AB", "reward": [1, 0]}


def write_runs(root, *entities, folder="sub-01/func"):
    names = [f"{folder}/sub-01_task-t_{each}_events.tsv" for each in entities]
    for name in names:
        write(root, name, RUN)
    return names


def write_scans(root, minutes):
    rows = (
        f"func/sub-01_task-t_{k}_bold.nii.gz\t2020-01-01T10:{m}:00\n" for k, m in minutes.items()
    )
    write(root, "sub-01/sub-01_scans.tsv", "filename\tacq_time\n" + "".join(rows))


def test_run_10_comes_after_run_2_and_values_reset_only_as_declared(tmp_path):
    write_runs(tmp_path, "run-10", "run-02")
    trials = load(tmp_path)
    assert values(trials["run"]) == ["02", "02", "10", "10"]
    assert values(trials["trial"]) == [1, 2, 3, 4]
    assert values(trials["block"]) == [1, 1, 1, 1]
    assert values(load(tmp_path, "reset_each_run = true")["block"]) == [1, 1, 2, 2]


def test_each_session_counts_its_own_trials(tmp_path):
    for person in ("patient10", "patient2"):
        for session in ("10", "9"):
            name = f"sub-{person}/ses-{session}/beh/sub-{person}_ses-{session}_task-t_events.tsv"
            write(tmp_path, name, RUN)
    trials = load(tmp_path)
    assert values(trials["participant_id"])[::4] == ["sub-patient2", "sub-patient10"]
    assert values(trials["session"]) == ["9", "9", "10", "10"] * 2
    assert values(trials["trial"]) == [1, 2] * 4
    write(tmp_path, FILE, RUN)
    assert "Other runs have a session" in refusal(tmp_path)


def test_an_unknown_order_of_runs_is_never_guessed(tmp_path):
    first, second = write_runs(tmp_path, "dir-PA", "dir-AP")
    assert "in which order" in refusal(tmp_path)
    declared = load(tmp_path, 'run_order = ["*dir-PA*", "*dir-AP*"]')
    write_scans(tmp_path, {"dir-AP": 30, "dir-PA": 10})
    for trials in (declared, load(tmp_path)):
        assert list(trials["source"].unique()) == [first, second]


def test_run_numbers_that_contradict_the_clock_are_refused(tmp_path):
    write_runs(tmp_path, "run-1", "run-2")
    write_scans(tmp_path, {"run-1": 30, "run-2": 10})
    assert "different orders" in refusal(tmp_path)


def test_a_task_under_two_datatypes_is_not_counted_twice(tmp_path):
    scanned = write_runs(tmp_path, "run-1")
    trained = write_runs(tmp_path, "run-2", folder="sub-01/beh")
    assert "several datatypes" in refusal(tmp_path)
    assert list(load(tmp_path, 'leave_out_files = "*/beh/*"')["source"].unique()) == scanned
    both = load(tmp_path, 'run_order = ["*/beh/*", "*/func/*"]')
    assert list(both["source"].unique()) == trained + scanned


def test_a_run_inherits_the_nearest_events_and_its_echoes_are_one_run(tmp_path):
    for name in ("run-1_echo-1", "run-1_echo-2", "run-2"):
        write(tmp_path, f"sub-01/func/sub-01_task-t_{name}_bold.nii.gz", "")
    write(tmp_path, "task-t_events.tsv", {"choice": "XY", "reward": [0, 1]})
    write(tmp_path, "sub-01/sub-01_task-t_run-1_events.tsv", {"choice": "BBA", "reward": [0, 1, 1]})
    write_runs(tmp_path, "run-2")
    trials = load(tmp_path)
    assert "".join(trials["choice"]) == "BBAAB"
    assert trials["source"][0] == "sub-01/func/sub-01_task-t_run-1_events.tsv"


def test_one_file_of_choices_cannot_serve_two_runs(tmp_path):
    for run in (1, 2):
        write(tmp_path, f"sub-01/func/sub-01_task-t_run-{run}_bold.nii.gz", "")
    write(tmp_path, FILE, RUN)
    assert "applies to several runs" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sub-02/func/sub-01_task-t_events.tsv", "not its folder's"),
        ("sub-02/sub-02_task-t_events.tsv", "belongs to no run"),
        ("sub-01/func/sub-01_task-t_old_events.tsv", "in which order"),
    ],
)
def test_a_misplaced_file_is_refused(tmp_path, name, cause):
    write(tmp_path, FILE, RUN)
    write(tmp_path, name, RUN)
    assert cause in refusal(tmp_path)


def test_only_the_raw_files_of_the_task_are_read_and_none_is_written(tmp_path):
    others = [f"derivatives/x/{FILE}", f"sourcedata/{FILE}", FILE.replace("task-t", "task-t2")]
    for name in [FILE, *others, FILE.replace("func/", "func/._")]:
        write(tmp_path, name, RUN)
    before = sorted(tmp_path.rglob("*"))
    assert len(load(tmp_path)) == 2
    assert sorted(tmp_path.rglob("*")) == before
    with pytest.raises(NoMatchError, match='Did you mean "t2"'):
        load(tmp_path, 'name = "T2"')


def test_people_and_runs_without_events_are_listed(tmp_path):
    write(tmp_path, FILE, RUN)
    write(tmp_path, "sub-02/func/sub-02_task-t_bold.nii.gz", "")
    write(tmp_path, "sub-03/anat/sub-03_T1w.nii.gz", "")
    absences = without_events(tmp_path, task())
    assert absences.people == ["sub-02", "sub-03"]
    assert absences.runs == ["sub-02/func/sub-02_task-t_events.tsv"]


def test_too_many_people_are_refused_before_any_file_is_read(tmp_path):
    for person in range(raw.MOST_PEOPLE + 1):
        (tmp_path / f"sub-{person}").mkdir()
    assert "over the limit of 10,000" in refusal(tmp_path)
