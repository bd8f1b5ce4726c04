"""What both command lines share: argument types, and faults as messages with exit codes."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from bids_app import __version__
from bids_app.errors import InputOutputError, RlfmriError, UsageError

INTERRUPTED = 130
BLAS_THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse would exit with 2, which BIDS Apps reserve.
        raise UsageError(f"{self.prog}: {message}. See {self.prog} --help.")

    def add_version(self) -> None:
        self.add_argument("--version", action="version", version=f"rlfmri {__version__}")

    def add_nprocs(self) -> None:
        self.add_argument(
            "--nprocs",
            "--nthreads",
            "--n-cpus",
            "--n_cpus",
            type=at_least(1),
            default=available_cores(),
            metavar="N",
            help="cores to use (default: all that this job may use)",
        )


def absolute(text: str) -> Path:
    return Path(text).expanduser().resolve()


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f'"{text}" is not a whole number of {least} or more')
        return int(text)

    return whole_number


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))


def exit_code(command: Callable[[], None]) -> int:
    # Work is spread over processes. One thread in each keeps results the same for any --nprocs.
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    try:
        try:
            command()
        except OSError as error:
            raise InputOutputError.of(error) from None
    except RlfmriError as fault:
        print(fault, file=sys.stderr)
        return fault.exit_code
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes the work.", file=sys.stderr)
        return INTERRUPTED
    return 0
