"""The tool that scores new people with a saved model."""

import argparse
from typing import Any

from bids_app.cli import app
from bids_app.cli.common import absolute


def add_tools(tools: Any) -> None:
    predict = tools.add_parser(
        "predict", help="score new people with a saved model, for research and not for care"
    )
    add = predict.add_argument
    add("model", type=absolute, metavar="MODEL_DIR", help="a study's group/task-NAME_model")
    add("bids_dir", type=absolute, metavar="BIDS_DIR", help="the new people's raw BIDS dataset")
    add("output_dir", type=absolute, metavar="OUTPUT_DIR", help="where maps and scores go")
    add("--session", metavar="LABEL", help="(default: the only one, or that of the training)")
    add("--features", metavar="NAME", help="such as map+baseline (default: the model's first)")
    app.add_input_options(predict)
    predict.add_nprocs()
    predict.set_defaults(tool=_predict)


def _predict(arguments: argparse.Namespace) -> None:
    from bids_app.prediction.saved import USE
    from bids_app.workflows.job import Job
    from bids_app.workflows.prediction.model import load_model
    from bids_app.workflows.prediction.scoring import score_people, scoring_study

    model, output_dir = load_model(arguments.model), arguments.output_dir
    config, fmriprep_dir = app.input_paths(arguments)
    job = Job(
        scoring_study(model, config if arguments.config or config.is_file() else None),
        config,
        arguments.bids_dir,
        fmriprep_dir,
        output_dir,
        work_dir=output_dir / ".work",
        nprocs=arguments.nprocs,
    )
    path = score_people(job, model, arguments.model, arguments.session, arguments.features)
    print(f"{USE}\nFinished: {path}")
