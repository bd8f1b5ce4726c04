"""What the group's report shows: problems and findings first."""

from collections.abc import Sequence

import pandas as pd

from bids_app.dataset.bold import open_image
from bids_app.dataset.derivatives import Json
from bids_app.dataset.trial_table import read_trial_table
from bids_app.errors import listing
from bids_app.labels import label
from bids_app.reports import figures
from bids_app.reports.page import Section, render
from bids_app.workflows.behavior.run import Plan
from bids_app.workflows.job import Job

COMPARISON = [
    "session",
    "column",
    "level",
    "model",
    "ibic",
    "ibic_error",
    "looic",
    "protected_exceedance",
    "converged",
    "selected",
]
DIAGNOSTICS = [
    "session",
    "model",
    "attempts",
    "rounds",
    "drift",
    "draws",
    "group_rhat",
    "group_ess",
    "individual_rhat",
    "divergent_share",
]
CLUSTERS = [
    "x",
    "y",
    "z",
    "label",
    "peak_stat",
    "n_voxels",
    "p_perm",
    "p_fwe",
    "q_fdr",
    "significant",
]
VOXELWISE = {"pTfce": "TFCE", "qFdr": "voxel-wise FDR"}
MOST_OTHER_CLUSTERS = 3


def group_page(job: Job, plan: Plan, behavior: Json, results: Sequence[Json], mark: str) -> str:
    tests = [result for result in results if result["kind"] != "section"]
    others = [result for result in results if result["kind"] == "section"]
    tables = {
        name: read_trial_table(job.output_dir / path)
        for name, path in behavior["files"].items()
        if name != "trials"
    }
    problems = list(dict.fromkeys(behavior["notes"] + behavior["faults"] + plan.notes)) + [
        f"{_title(test)}: {note}" for test in tests for note in test["notes"]
    ]
    problems += [note for result in others for note in result["notes"]]
    maps = [test for test in tests if test["kind"] == "map"]
    findings = pd.DataFrame(
        {"test": _title(test), "people": test["n"], "significant_clusters": test["n_significant"]}
        for test in maps
    )
    sections = [
        Section("Problems", problems, alert=True),
        Section("Findings", [findings] if maps else []),
        *(_map_test(job, test) if test in maps else _region_test(job, test) for test in tests),
        *(_section(job, result) for result in others),
        _sample(plan),
        _comparison(job, tables),
        *(_model(name, tables) for name in dict.fromkeys(s["model"] for s in behavior["selected"])),
    ]
    return render(f"Group report, task {job.study.task.name}", sections, mark)


def _title(test: Json) -> str:
    design = f", design {test['design']}" if test["design"] else ""
    return f"{test['test']} of {test['contrast']}{design}"


def _who(test: Json) -> list[str | pd.DataFrame]:
    left_out = pd.DataFrame(test["left_out"], columns=["participant_id", "reason"])
    reasons = left_out.groupby("reason")["participant_id"].agg(", ".join).rename("left_out")
    return [
        f"{test['description']} {test['n']} people.",
        *([reasons.reset_index()] if len(reasons) else []),
    ]


def _map_test(job: Job, test: Json) -> Section:
    files = {name: job.output_dir / path for name, path in test["files"].items()}
    clusters, settings = read_trial_table(files["clusters"]), job.study.group
    found = clusters["significant"].astype(bool)
    shown = pd.concat([clusters[found], clusters[~found].head(MOST_OTHER_CLUSTERS)])
    covered = test["coverage"]
    section = Section(f"Test {_title(test)}", [*_who(test)])
    section.parts.append(
        f"{settings.estimator.upper()}, tail {test['method']['tail']}. {found.sum()} of "
        f"{len(clusters)} clusters at z > {test['method']['threshold_z']:.2f} are significant "
        f"({settings.significance}, {settings.alpha}). {covered['analysed']:,} of "
        f"{covered['of']:,} voxels were tested."
    )
    if found.any():
        section.parts.append(
            figures.projections(open_image(files["zThresholded"]), open_image(files["mask"]))
        )
    if len(shown):
        section.parts.append(shown[CLUSTERS])
        section.parts.extend(filter(None, [test["random_field_caveat"]]))
    for name, method in VOXELWISE.items():
        if name in files:
            passing = (open_image(files[name]).get_fdata() <= settings.alpha).sum()
            section.parts.append(f"{passing:,} voxels pass by {method}: see {files[name].name}.")
    return section


def _region_test(job: Job, test: Json) -> Section:
    table = read_trial_table(job.output_dir / test["files"]["regions"])
    return Section(f"Region test {_title(test)}", [*_who(test), table])


def _section(job: Job, result: Json) -> Section:
    """Show a result that describes itself: its parts are text, tables or pictures."""
    section = Section(result["title"])
    for part in result["parts"]:
        if "table" in part:
            table = read_trial_table(job.output_dir / part["table"])
            section.parts.append(table.filter(part.get("columns", table.columns)))
        else:
            section.parts.append(part.get("text") or job.output_dir / part["figure"])
    return section


def _sample(plan: Plan) -> Section:
    trials, absent = plan.trials, plan.absences.people
    counts = (
        f"{trials['participant_id'].nunique():,} people made {trials['choice'].count():,} choices "
        f"and missed {trials['choice'].isna().sum():,} trials."
    )
    return Section(
        "Sample",
        [counts, *([f"No events for the task: {listing(absent, len(absent))}."] if absent else [])],
    )


def _comparison(job: Job, tables: dict[str, pd.DataFrame]) -> Section:
    method = "hierarchical MCMC" if job.study.behavior.method == "mcmc" else "Laplace EM"
    compared = [
        table.filter(COMPARISON) for name, table in tables.items() if name.endswith("comparison")
    ]
    return Section(
        "Models",
        [
            f"Fitted by {method}. Lower iBIC and LOOIC are better.",
            *compared,
            tables["comparison"].filter(DIAGNOSTICS),
        ],
    )


def _model(name: str, tables: dict[str, pd.DataFrame]) -> Section:
    population, parameters, flags = (
        tables[f"desc-{label(name)}_{kind}"] for kind in ("population", "parameters", "flags")
    )
    return Section(
        f"Parameters of {name}",
        [
            "The group's mean and SD are on the scale of the link; natural is the mean "
            "transformed back.",
            population,
            figures.parameter_histograms(parameters),
            *(
                ["These people stay in the analysis, but deserve a look:", flags]
                if len(flags)
                else []
            ),
        ],
    )
