"""nipype's process pool, made to stop with a message when a worker is killed."""

from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from nipype.pipeline.plugins import MultiProcPlugin

from bids_app.errors import RlfmriError


class Pool(MultiProcPlugin):
    """MultiProc itself would wait for ever on a worker that ran out of memory."""

    def _async_callback(self, future: Future) -> None:
        if not future.cancelled() and future.exception() is None:
            super()._async_callback(future)

    def _send_procs_to_workers(self, **options: Any) -> None:
        try:
            for future in self._task_obj.values():
                if future.done():
                    future.result()
            super()._send_procs_to_workers(**options)
        except BrokenProcessPool:
            raise RlfmriError(
                "A worker was killed, most likely for lack of memory. Lower --nprocs or ask for "
                "more memory, and run the same command: finished steps are kept."
            ) from None
