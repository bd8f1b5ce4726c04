"""Power and sign errors, from the effects that simulated studies found."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

KEYS = ["n_people", "parameter", "condition", "effect"]


def power_table(studies: pd.DataFrame) -> pd.DataFrame:
    """A row for each sample size and planted effect. A fit that failed has found nothing."""
    rows = []
    keys = list(studies.filter(KEYS))
    for levels, same in studies.groupby(keys, dropna=False):
        n, sign, passed = len(same), np.sign(same["effect"].iloc[0]), same["converged"]
        found = (same["lower"] > 0).astype(int) - (same["upper"] < 0)
        claims = found[passed & (found != 0)]
        wrong = (claims == -sign).sum()
        hits = len(claims) - wrong
        rows.append(
            dict(zip(keys, levels, strict=True))
            | {
                "n_studies": n,
                "n_failed": n - passed.sum(),
                "power": hits / n,
                # Clopper and Pearson's interval.
                "power_lower": betaincinv(hits, n - hits + 1, 0.025) if hits else 0,
                "power_upper": betaincinv(hits + 1, n - hits, 0.975) if hits < n else 1,
                "power_with_failed": ((found != 0) & (found != -sign)).mean(),
                "n_sign_errors": wrong if sign else np.nan,
                "sign_error_rate": wrong / len(claims) if sign and len(claims) else np.nan,
                "true_f2": same["true_f2"].iloc[0],
                "f2": same.loc[passed, "f2"].median(),
                "mean": same.loc[passed, "mean"].mean(),
            }
        )
    return pd.DataFrame(rows)
