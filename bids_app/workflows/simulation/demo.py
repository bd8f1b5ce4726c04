"""Writing the demo study as a BIDS dataset with fMRIPrep-style derivatives."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.dataset.derivatives import as_json, write_atomically
from bids_app.dataset.description import BIDS_VERSION, DESCRIPTION
from bids_app.dataset.simulated_fmriprep import write_simulated_run
from bids_app.errors import CannotCreateError, MissingInputError
from bids_app.fitting.toolchain import compiler
from bids_app.progress import console, progress_bar
from bids_app.simulation import demo

REPETITION_TIME = 2.0
EVENT_COLUMNS = [
    "onset",
    "duration",
    "block",
    "choice",
    "response_time",
    "reward",
    "feedback_onset",
]
STUDY_FILE = """\
[task]
name = "bandit"
choice = "choice"
outcome = "reward"
outcome_onset = "feedback_onset"
response_time = "response_time"
block = "block"

[behavior]
models = ["rw", "rw+stick"]
method = "{method}"

[group.tests.mean]
formula = "1"

[group.tests.anhedonia]
formula = "anhedonia + age"
term = "anhedonia"
"""
README = f"""\
A simulated study. No real person's data are in it.

Choices follow the model {demo.MODEL}; each person's parameters are in sourcedata/truth.tsv.
Spheres of {demo.RADIUS} mm respond to the prediction error at {demo.LEFT_STRIATUM} and
{demo.RIGHT_STRIATUM}, the second less with anhedonia, and to the chosen value at {demo.VMPFC}.
"""


def simulate_demo(folder: Path, n_people: int, method: str | None, seed: int, nprocs: int) -> None:
    name = f"rlfmri demo: {n_people} simulated people, seed {seed}"
    description = as_json({"Name": name, "BIDSVersion": BIDS_VERSION, "DatasetType": "raw"})
    _claim(folder, description)
    _write_study_file(folder / "code" / "rlfmri.toml", method or _best_method())
    rng = np.random.default_rng(seed)
    people, trials = demo.simulate_people(n_people, rng)
    write_atomically(folder / "README", README)
    _write_table(folder / "participants.tsv", people[["participant_id", "age", "anhedonia"]])
    _write_table(folder / "sourcedata" / "truth.tsv", people)
    anhedonia = people.set_index("participant_id")["anhedonia"]

    def write_run(run: pd.DataFrame, rng: np.random.Generator) -> None:
        person, number = run[["participant_id", "run"]].iloc[0]
        source = f"{person}/func/{person}_task-bandit_run-{number}_events.tsv"
        _write_table(
            folder / source,
            run.rename(columns={"outcome": "reward", "outcome_onset": "feedback_onset"})[
                EVENT_COLUMNS
            ],
        )
        volumes = math.ceil((run["onset"].max() + 20) / REPETITION_TIME)
        planted = demo.activations(run, anhedonia[person], rng)
        write_simulated_run(
            folder / "derivatives" / "fmriprep", source, REPETITION_TIME, volumes, planted, rng
        )

    runs = [run for _, run in trials.groupby(["participant_id", "run"])]
    with ThreadPoolExecutor(nprocs) as pool, progress_bar("Simulating runs", len(runs)) as advance:
        for _ in pool.map(write_run, runs, rng.spawn(len(runs))):
            advance(1)


def _claim(folder: Path, description: str) -> None:
    """Only an empty folder, or this very demo's, is written into."""
    path = folder / DESCRIPTION
    if any(folder.glob("*")) and not (path.is_file() and path.read_bytes() == description.encode()):
        raise CannotCreateError(
            f"{folder} already holds something else. Name a new folder for the demo."
        )
    write_atomically(path, description)


def _best_method() -> str:
    try:
        compiler()
    except MissingInputError as fault:
        console.print(f"{fault}\nThe demo uses EM.")
        return "em"
    return "mcmc"


def _write_study_file(path: Path, method: str) -> None:
    untouched = [STUDY_FILE.format(method=name).encode() for name in ("mcmc", "em")]
    if path.exists() and path.read_bytes() not in untouched:
        console.print(f"Keeping your changes to {path}.")
    else:
        write_atomically(path, STUDY_FILE.format(method=method))


def _write_table(path: Path, table: pd.DataFrame) -> None:
    write_atomically(path, table.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n"))
