"""One design over a session's runs: its contrasts, accumulated run by run."""

from functools import reduce

import numpy as np

from bids_app.arrays import Floats
from bids_app.glm.design import RunDesign, contrast_parts
from bids_app.glm.first_level import Estimate, fit_run
from bids_app.glm.regressors import Weights
from bids_app.settings.first_level import NoiseModel


class SessionModel:
    """Keeps only each contrast's running estimate, so memory does not grow with the runs."""

    def __init__(self, runs: dict[str, RunDesign], contrasts: dict[str, Weights]) -> None:
        self.runs, self.contrasts = runs, contrasts
        self._parts = {name: contrast_parts(weights, runs) for name, weights in contrasts.items()}
        self._pooled: dict[tuple[str, int], Estimate] = {}

    def sources(self, contrast: str) -> list[str]:
        """Return the runs that give a contrast; none if it cannot be estimated."""
        return [run for run in self.runs if any(run in own for _, own in self._parts[contrast])]

    def add_run(
        self, source: str, series: Floats, repetition_time: float, noise_model: NoiseModel
    ) -> None:
        """Fit a run's scaled (voxels, volumes), and pool it with the runs before."""
        matrix = self.runs[source].matrix
        wanted = {
            (contrast, index): [weights.get(name, 0.0) for name in matrix.columns]
            for contrast, parts in self._parts.items()
            for index, (weights, own) in enumerate(parts)
            if source in own
        }
        if not wanted:
            return
        vectors = np.array(list(wanted.values()))
        estimates = fit_run(series, matrix.to_numpy(), vectors, repetition_time, noise_model)
        for key, new in zip(wanted, estimates, strict=True):
            self._pooled[key] = self._pooled[key].pooled_with(new) if key in self._pooled else new

    def estimates(self) -> dict[str, Estimate]:
        """Return the contrasts that can be estimated, once every run is added."""
        return {
            contrast: reduce(Estimate.plus, (self._pooled[contrast, i] for i in range(len(parts))))
            for contrast, parts in self._parts.items()
            if parts
        }

    def inestimable(self) -> dict[str, str]:
        """Return the reason for each of the other contrasts."""
        return {name: self._reason(name) for name, parts in self._parts.items() if not parts}

    def _reason(self, contrast: str) -> str:
        for name in self.contrasts[contrast]:
            if not any(name in run.matrix for run in self.runs.values()):
                causes = {
                    run.dropped.get(name, "has no valid trials") for run in self.runs.values()
                }
                return f"{name} {' or '.join(sorted(causes))} in every run"
        return "no run has all of its regressors"
