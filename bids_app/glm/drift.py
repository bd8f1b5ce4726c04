"""Models of slow scanner drift."""

import numpy as np
import pandas as pd


def cosine_drift(volumes: int, repetition_time: float, cutoff: float) -> pd.DataFrame:
    """Return SPM's cosines with periods of `cutoff` seconds or more, as (volumes, cosines)."""
    orders = np.arange(1, int(2 * volumes * repetition_time / cutoff) + 1)
    phases = np.pi * np.outer(2 * np.arange(volumes) + 1, orders) / (2 * volumes)
    return pd.DataFrame(
        np.sqrt(2 / volumes) * np.cos(phases), columns=[f"drift_{order}" for order in orders]
    )


def running_line_drift(volumes: int, repetition_time: float, cutoff: float) -> pd.DataFrame:
    """Return the slow courses that FSL's high-pass filter would at least halve.

    That filter subtracts a line fitted about each volume, with Gaussian weights of SD `cutoff` / 2
    seconds. Filtering with it would distort the noise; as regressors, the test stays exact.
    """
    lags = (np.arange(volumes) - np.arange(volumes)[:, None]) * repetition_time
    weights = np.exp(-2 * (lags / cutoff) ** 2)
    total, first, second = ((weights * lags**power).sum(1, keepdims=True) for power in range(3))
    high_pass = np.eye(volumes) - weights * (second - first * lags) / (total * second - first**2)
    # The last term lets the constant pass, since the design has its own.
    powers, courses = np.linalg.eigh(high_pass.T @ high_pass + 1 / volumes)
    slow = courses[:, powers <= 0.5**2]
    return pd.DataFrame(slow, columns=[f"drift_{i + 1}" for i in range(slow.shape[1])])
