"""The `rlfmri` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from bids_app.cli.common import Parser, absolute, at_least, exit_code
from bids_app.errors import UnknownLevelError, suggestion

LEVELS = ["behavior", "participant", "group"]
LEVEL_ALIASES = {"behaviour": "behavior", "subject": "participant", "dataset": "group"}


def build_parser() -> Parser:
    parser = Parser(
        prog="rlfmri", description="Model-based fMRI, from choices to corrected group maps."
    )
    add = parser.add_argument
    add("bids_dir", type=absolute, metavar="BIDS_DIR", help="the raw BIDS dataset")
    add("output_dir", type=absolute, metavar="OUTPUT_DIR", help="where the derivatives go")
    add(
        "level",
        metavar="{" + ",".join(LEVELS) + "}",
        help="behavior fits the cohort's choices; participant fits first levels, after behavior "
        "if need be; group tests them",
    )
    add_input_options(parser)
    add(
        "--participant-label",
        "--participant_label",
        "--subject-label",
        nargs="+",
        action="extend",
        default=[],
        metavar="LABEL",
        help="the people to process, with or without sub-, or a file of labels; behaviour is "
        "always fitted to everyone",
    )
    add("--dry-run", action="store_true", help="show what was understood, and write nothing")
    parser.add_nprocs()
    add(
        "--work-dir",
        "--work_dir",
        "-w",
        type=absolute,
        metavar="DIR",
        help="for scratch files and compiled models (default: OUTPUT_DIR/.work)",
    )
    add(
        "--random-seed",
        type=at_least(0),
        metavar="N",
        help="(default: that of the last behavioural fit in OUTPUT_DIR, or 0)",
    )
    add(
        "--skip-bids-validation",
        "--skip_bids_validator",
        action="store_true",
        help="accepted for compatibility; rlfmri checks only what it reads",
    )
    parser.add_version()
    return parser


def add_input_options(parser: Parser) -> None:
    parser.add_argument(
        "--config",
        type=absolute,
        metavar="FILE",
        help="the study file (default: BIDS_DIR/code/rlfmri.toml)",
    )
    parser.add_argument(
        "--fmriprep-dir",
        "--fmriprep_dir",
        "--derivatives",
        "--preproc_dir",
        type=_derivatives,
        metavar="DIR",
        help="fMRIPrep's output (default: BIDS_DIR/derivatives/fmriprep)",
    )


def input_paths(arguments: argparse.Namespace) -> tuple[Path, Path]:
    """Return the study file and fMRIPrep's folder."""
    return (
        arguments.config or arguments.bids_dir / "code" / "rlfmri.toml",
        arguments.fmriprep_dir or (arguments.bids_dir / "derivatives" / "fmriprep").resolve(),
    )


def _derivatives(text: str) -> Path:
    return absolute(text.removeprefix("fmriprep="))


def _participants(labels: list[str]) -> tuple[str, ...]:
    if len(labels) == 1 and Path(labels[0]).is_file():
        labels = Path(labels[0]).read_text(encoding="utf-8-sig", errors="replace").split() or labels
    return tuple(dict.fromkeys(f"sub-{label.removeprefix('sub-')}" for label in labels))


def run(arguments: argparse.Namespace) -> None:
    level = LEVEL_ALIASES.get(arguments.level, arguments.level)
    if level not in LEVELS:
        raise UnknownLevelError(
            f'There is no analysis level "{level}". {suggestion(level, LEVELS)}'
        )
    # Imported here, so that --help answers at once.
    from bids_app.dataset.description import check_folders
    from bids_app.settings.study import load_study
    from bids_app.workflows import levels
    from bids_app.workflows.dry_run import dry_run
    from bids_app.workflows.job import Job

    bids_dir, output_dir, seed = arguments.bids_dir, arguments.output_dir, arguments.random_seed
    config, fmriprep_dir = input_paths(arguments)
    check_folders(bids_dir, fmriprep_dir, output_dir)
    study = load_study(config)
    job = Job(
        study,
        config,
        bids_dir,
        fmriprep_dir,
        output_dir,
        work_dir=arguments.work_dir or output_dir / ".work",
        participants=_participants(arguments.participant_label),
        nprocs=arguments.nprocs,
        seed=levels.recorded_seed(output_dir, study.task.name) if seed is None else seed,
    )
    if arguments.dry_run:
        dry_run(job, level)
    else:
        print(f"Finished: {getattr(levels, f'{level}_level')(job)}")


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code(lambda: run(build_parser().parse_args(argv)))
