"""What a person's report shows."""

import pandas as pd

from bids_app.dataset.bold import open_image
from bids_app.dataset.derivatives import Json
from bids_app.dataset.trial_table import read_trial_table
from bids_app.labels import label
from bids_app.reports import figures
from bids_app.reports.page import Section, render
from bids_app.workflows.handover import ModelEvents
from bids_app.workflows.job import Job

SHOWN_Z = 3.1


def person_page(job: Job, files: dict[str, str], runs: list[ModelEvents], visits: Json) -> str:
    person = runs[0].participant_id
    problems = [
        f"{name} is left out: {visit['Excluded']}."
        for name, visit in visits.items()
        if visit["Excluded"]
    ]
    for visit in visits.values():
        problems += visit["Notes"]
        problems += [f"{run} is left out: {why}." for run, why in visit["ExcludedRuns"].items()]
        problems += [
            f"No {entry['contrast']} map: {entry['reason']}." for entry in visit["Exclusions"]
        ]
    sections = [Section("Problems", [*problems], alert=True)]
    for session in dict.fromkeys(run.session for run in runs):
        sections.append(_choices(job, files, [run for run in runs if run.session == session]))
    for name, visit in visits.items():
        sections += [_maps(job, name, visit), _designs(job, name, visit)]
    return render(f"{person}, task {job.study.task.name}", sections)


def _choices(job: Job, files: dict[str, str], runs: list[ModelEvents]) -> Section:
    person, session, model = runs[0].participant_id, runs[0].session, runs[0].model
    events = pd.concat(
        (read_trial_table(job.output_dir / run.path) for run in runs), ignore_index=True
    )
    table = read_trial_table(job.output_dir / files[f"desc-{label(model)}_parameters"])
    own = table[(table["participant_id"] == person) & (table.get("session") == session)]
    whose = "the group's mean" if job.study.behavior.regressor_parameters == "group" else "these"
    return Section(
        "Choices" + (f" in session {session}" if session else ""),
        [
            f"{len(events)} trials, {events['choice'].isna().sum()} missed. Parameters of {model}:",
            own.drop(columns="participant_id"),
            f"The signals below, and the regressors, use {whose} parameters.",
            figures.choices_against_model(events),
        ],
    )


def _maps(job: Job, name: str, visit: Json) -> Section:
    section = Section(f"Maps of {name}")
    for entry in visit["Maps"]:
        z = open_image(job.output_dir / entry["effect"].replace("_stat-effect_", "_stat-z_"))
        design = f" in design {entry['design']}" if entry["design"] else ""
        section.parts.append(f"{entry['contrast']}{design}, where |z| > {SHOWN_Z}, uncorrected:")
        section.parts.append(
            figures.projections(z, open_image(job.output_dir / entry["mask"]), SHOWN_Z)
        )
    return section


def _designs(job: Job, name: str, visit: Json) -> Section:
    section = Section(f"Runs of {name}")
    runs = [
        {
            "run": source.partition("_task-")[2].removesuffix("_events.tsv"),
            "TR": run["RepetitionTime"],
            "volumes": run["Volumes"],
            "censored": run["CensoredVolumes"],
        }
        | run["Motion"]
        for source, run in visit["Runs"].items()
    ]
    section.parts.extend([pd.DataFrame(runs)] if runs else [])
    drawn = set()
    for design in visit["Designs"]:
        facts = {
            "valid_trials": design["ValidTrials"],
            "variance_inflation": design["VarianceInflation"],
        }
        section.parts.append(f"{design['Path'].rpartition('/')[2]}:")
        section.parts.append(pd.DataFrame(facts).reset_index(names="regressor"))
        section.parts.extend(
            f"{name} is dropped: it {why}." for name, why in design["DroppedColumns"].items()
        )
        if design["Design"] not in drawn:  # One run shows what a design looks like.
            drawn.add(design["Design"])
            section.parts.append(
                figures.design_matrix(read_trial_table(job.output_dir / design["Path"]))
            )
    return section
