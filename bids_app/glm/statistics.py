"""Converting between test statistics."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bids_app.arrays import Floats

SMALLEST_TAIL = 1e-280
SERIES_TERMS = 30


def t_to_z(t: ArrayLike, df: ArrayLike) -> Floats:
    """Return the normal scores with the same tail probabilities as `t`; `df` broadcasts.

    Working with the logarithm of the nearer tail keeps z finite and exact where p underflows.
    """
    t, df = np.broadcast_arrays(np.asarray(t, float), np.asarray(df, float))
    tail = np.asarray(special.stdtr(df, -np.abs(t)))
    log_tail = np.asarray(np.log(np.maximum(tail, SMALLEST_TAIL)))
    far = tail < SMALLEST_TAIL
    log_tail[far] = _log_far_tail(np.abs(t[far]), df[far])
    return np.copysign(special.ndtri_exp(log_tail), t)


def _log_far_tail(t: Floats, df: Floats) -> Floats:
    """Return log P(T > t), for t above 35, from the incomplete beta function's series.

    This is DLMF 8.17.9, whose terms shrink by about 1 / t**2 each.
    """
    half, ratio = df / 2, df / t / t
    term, series = np.ones_like(t), np.ones_like(t)
    for k in range(SERIES_TERMS):
        term = -term * ratio * (k + 0.5) / (half + 1 + k)
        series += term
    log_ratio = np.log(df) - 2 * np.log(t)
    leading = -half * np.logaddexp(0, -log_ratio) + 0.5 * np.log1p(ratio)
    return leading + np.log(series / df) - special.betaln(half, 0.5)
