"""Wall time and peak memory of `rlfmri ... behavior` on two cores, from start-up to report."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cohorts import WORK, queirazza_cohort

QUEIRAZZA = ["hgf", "dynamic", "dynamic+stick", "pearce_hall", "k1"]
CASES = [
    (1000, 180, "em", QUEIRAZZA, "--dry-run"),
    (37, 180, "em", QUEIRAZZA),
    (100, 180, "em", QUEIRAZZA),
    (1000, 180, "em", QUEIRAZZA),
    (150, 120, "mcmc", ["rw+stick"]),
    (1000, 120, "mcmc", ["rw+stick"]),
]
STUDY = """\
[task]
name = "t"
choice = "choice"
outcome = "outcome"
[behavior]
method = "{}"
models = {}
"""


def measure(people, n_trials, method, models, *options):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        trials = queirazza_cohort(1, people, n_trials)
        for person, rows in trials.assign(onset=trials["trial"] * 6.0, duration=1).groupby(
            "participant_id"
        ):
            (root / person / "beh").mkdir(parents=True)
            events = rows[["onset", "duration", "choice", "outcome"]]
            events.to_csv(
                root / person / "beh" / f"{person}_task-t_events.tsv", sep="\t", index=False
            )
        (root / "study.toml").write_text(STUDY.format(method, models))
        command = [Path(sys.executable).with_name("rlfmri"), root, root / "derivatives" / "rlfmri"]
        command += [
            "behavior",
            "--config",
            root / "study.toml",
            "--nprocs",
            "2",
            "--work-dir",
            WORK,
        ]
        start = time.perf_counter()
        with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, "the run failed"
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


if __name__ == "__main__":
    for case in CASES:
        wall, cpu, gigabytes = measure(*case)
        print(
            f"{case}: {wall:.1f} s, {cpu:.1f} CPU s, {gigabytes:.2f} GB in the largest process",
            flush=True,
        )
