"""Running independent steps through nipype."""

import logging
import os
import tempfile
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from bids_app.errors import RlfmriError
from bids_app.progress import progress_bar
from bids_app.workflows.job import Job

Result = TypeVar("Result")
POLL_SECONDS = 0.05


def schedule(
    job: Job, title: str, calls: Mapping[str, Callable[[], Result]], threads: int = 1
) -> dict[str, Result]:
    """Run picklable calls, each on `threads` cores, and return their results by name.

    A call that fails does not stop the others: all faults are raised together at the end.
    """
    if not calls:
        return {}
    os.environ["NO_ET"] = "1"  # nipype would otherwise ask a server for its newest version
    from nipype import Function, Node, Workflow
    from nipype.pipeline.plugins import LinearPlugin

    from bids_app.workflows.pool import Pool

    logging.getLogger("nipype.workflow").setLevel(logging.CRITICAL)
    workers = min(job.nprocs // threads, len(calls))
    job.work_dir.mkdir(parents=True, exist_ok=True)
    # Fingerprints decide what is redone, so nipype's own cache need not outlive the call.
    with (
        tempfile.TemporaryDirectory(dir=job.work_dir) as scratch,
        progress_bar(title, len(calls)) as advance,
    ):
        workflow = Workflow("steps", base_dir=scratch)
        workflow.config["execution"].update(
            poll_sleep_duration=POLL_SECONDS, crashdump_dir=scratch, create_report=False
        )
        for index, call in enumerate(calls.values()):
            node = Node(Function(function=_attempt, output_names=["outcome"]), f"step{index}")
            node.inputs.call, node.inputs.threads = call, threads
            workflow.add_nodes([node])
        options = {"n_procs": workers, "status_callback": lambda _, state: advance(state == "end")}
        finished = workflow.run((Pool if workers > 1 else LinearPlugin)(options))
        by_node = {node.name: node.result.outputs.outcome for node in finished}
    outcomes = {name: by_node[f"step{index}"] for index, name in enumerate(calls)}
    if faults := [fault for fault in outcomes.values() if isinstance(fault, RlfmriError)]:
        raise type(faults[0])("\n".join(dict.fromkeys(map(str, faults))))
    return outcomes


def _attempt(call: "Callable[[], Any]", threads: int) -> "Any":
    # nipype runs this function's source in an empty namespace, hence the imports and quotes.
    import multiprocessing
    import signal

    from threadpoolctl import threadpool_limits

    from bids_app.errors import InputOutputError, RlfmriError

    if multiprocessing.parent_process():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback.
    try:
        with threadpool_limits(threads):
            return call()
    except RlfmriError as fault:
        return fault
    except OSError as error:
        return InputOutputError.of(error)
