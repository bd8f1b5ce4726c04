"""A model's kernel, compiled and bound to one set of trials."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.arrays import Floats
from bids_app.fitting.toolchain import compiled_kernel
from bids_app.models.kernel import kernel_data, kernel_source
from bids_app.models.model import Model
from bids_app.models.sequences import Sequences


class Kernel:
    def __init__(self, model: Model, sequences: Sequences, cache: Path) -> None:
        self.path = compiled_kernel(kernel_source(model, sequences.shape), cache).resolve()
        self.layout, self.fields = kernel_data(model, sequences)
        self._function = ctypes.CDLL(str(self.path)).log_likelihood
        self._function.restype = ctypes.c_double

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        """Return the log likelihood of unconstrained (units, parameters), and its gradient."""
        theta, gradient = np.ascontiguousarray(theta, float), np.zeros(theta.shape)
        total = self._function(*(x.ctypes for x in (theta, gradient, self.layout, self.fields)))
        return total, gradient

    def stan_data(self) -> dict[str, Any]:
        """The data of stan/kernel/data.stan."""
        path = list(bytes(self.path))
        sizes = {"n_path": len(path), "n_layout": len(self.layout), "n_fields": len(self.fields)}
        return sizes | {"kernel_path": path, "layout": self.layout, "fields": self.fields}
