"""`rlfmri-tools simulate`, `recover` and `power`."""

import argparse
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bids_app.cli.common import Parser, absolute, at_least

if TYPE_CHECKING:
    import pandas as pd

    from bids_app.simulation.population import Setting

ONE, SEVERAL = "[CONDITION:]NAME=X", "[CONDITION:]NAME=X,Y"
MOST_PEOPLE, MOST_STUDIES, MOST_DRAWS = 10_000, 10_000, 100_000
DRAWS = 1000


def add_tools(tools: Any) -> None:
    people = _within(4, MOST_PEOPLE)
    simulate = _tool(tools, "simulate", "write a BIDS dataset of simulated choices", _simulate)
    add = simulate.add_argument
    add("--people", type=people, default=100, metavar="N", help="(default: 100)")
    _add_settings(simulate, "--effect", "unconstrained change for one SD of the column symptom")

    recover = _tool(tools, "recover", "test whether parameters and models are recovered", _recover)
    add = recover.add_argument
    add("--people", type=people, default=100, metavar="N", help="in each study (default: 100)")
    grids = recover.add_mutually_exclusive_group()
    _add_settings(grids, "--grid", "group means to cross, on the natural scale", SEVERAL)
    grids.add_argument("--brown-grid", action="store_true", help="Brown's 27 sets of means")
    studies: dict[str, Any] = {"type": _within(1, MOST_STUDIES), "metavar": "N"}
    add("--studies", **studies, help="for each model and cell (default: 1 with a grid, else 10)")
    add("--method", choices=["mcmc", "em"], default="mcmc", help="(default: mcmc)")

    power = _tool(tools, "power", "estimate the power to find a symptom's effect", _power)
    add = power.add_argument
    add("--people", type=people, nargs="+", required=True, metavar="N", help="the sample sizes")
    add(
        "--effect",
        type=_setting,
        required=True,
        metavar=SEVERAL,
        help="changes in one parameter, on its unconstrained scale, for one SD of the symptom",
    )
    add("--studies", **studies, default=100, help="for each size and effect (default: 100)")
    power.set_defaults(method="mcmc")

    for tool in recover, power:
        tool.add_argument(
            "--draws",
            type=_within(4, MOST_DRAWS),
            default=DRAWS,
            metavar="N",
            help=f"in each of 4 chains, doubled in each retry (default: {DRAWS})",
        )
        tool.add_nprocs()


def _tool(tools: Any, name: str, purpose: str, run: Callable[[argparse.Namespace], None]) -> Parser:
    tool = tools.add_parser(name, help=purpose)
    tool.set_defaults(tool=run)
    add = tool.add_argument
    add("folder", type=absolute, metavar="DIR", help="where the results go")
    tasks = tool.add_mutually_exclusive_group(required=True)
    tasks.add_argument("--task", choices=["brown", "queirazza"], help="that paper's adaptive task")
    tasks.add_argument("--replay", type=absolute, metavar="BIDS_DIR", help="a real study's trials")
    add(
        "--config",
        type=absolute,
        metavar="FILE",
        help="a study file, for its models (default with --replay: BIDS_DIR/code/rlfmri.toml)",
    )
    add("--session", metavar="LABEL", help="the session replayed, if there are several")
    add("--conditions", nargs="+", default=[], metavar="NAME", help="play only these")
    add(
        *(["--models", "--model"] if name == "recover" else ["--model"]),
        dest="models",
        nargs="+" if name == "recover" else 1,
        metavar="MODEL",
        help="as in behavior.models (default: the study file's, or the paper's winner)",
    )
    add("--fitted", type=absolute, metavar="OUTPUT_DIR", help="take means and SDs from this fit")
    _add_settings(tool, "--mean", "the group's mean, on the natural scale")
    _add_settings(tool, "--sd", "the SD between people, on the unconstrained scale")
    add("--random-seed", type=at_least(0), default=0, metavar="N", help="(default: 0)")
    return tool


def _add_settings(parser: Any, flag: str, meaning: str, form: str = ONE) -> None:
    kind = _setting if form == SEVERAL else _single_setting
    many = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument(flag, type=kind, **many, metavar=form, help=meaning)


def _within(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if (value := at_least(least)(text)) > most:
            raise argparse.ArgumentTypeError(f"{text} is over the limit of {most:,}")
        return value

    return number


def _setting(text: str) -> "Setting":
    from bids_app.simulation.population import Setting

    parts = re.fullmatch(r"(?:(.+):)?(\w+)=(.+)", text)
    try:
        values = tuple(map(float, parts[3].split(","))) if parts else ()
    except ValueError:
        values = ()
    if not (parts and values and all(map(math.isfinite, values))):
        raise argparse.ArgumentTypeError(
            f'"{text}" is not of the form learning_rate=0.3 or loss:learning_rate=0.3'
        )
    return Setting(parts[2], values, parts[1])


def _single_setting(text: str) -> "Setting":
    if len((setting := _setting(text)).values) > 1:
        raise argparse.ArgumentTypeError(f'"{text}" has several numbers, where one is needed')
    return setting


def _simulate(options: argparse.Namespace) -> None:
    from bids_app.workflows.simulation.dataset import simulate_dataset

    simulate_dataset(options)
    print(f"Simulated a study in {options.folder}")


def _recover(options: argparse.Namespace) -> None:
    from bids_app.workflows.simulation.recovery import recover

    _show(recover(options, _fitting(options)), options)


def _power(options: argparse.Namespace) -> None:
    from bids_app.workflows.simulation.power import power

    _show(power(options, _fitting(options)), options)


def _fitting(options: argparse.Namespace) -> dict[str, Any]:
    from bids_app.settings.behavior import Mcmc

    return {"method": options.method, "mcmc": Mcmc.model_validate({"draws": options.draws})}


def _show(table: "pd.DataFrame", options: argparse.Namespace) -> None:
    print(table.to_string(index=False, na_rep="n/a", float_format="{:.3g}".format))
    print(f"Finished: {options.folder}")
