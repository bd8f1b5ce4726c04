"""When the events of simulated trials happen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

Span = tuple[float, float]


@dataclass(frozen=True)
class Timing:
    """Seconds. A span is drawn from uniformly."""

    response: Span
    cue: float | None
    """How long the options are shown; None if that ends with the response."""
    delay: Span
    """From the end of the cue to the outcome."""
    outcome: float
    rest: Span
    lead_in: float = 6


# Neither paper gives response times. Queirazza's people had one second.
BROWN = Timing(response=(0.5, 1.5), cue=None, delay=(2, 4), outcome=2, rest=(1, 3))
QUEIRAZZA = Timing(response=(0.4, 1), cue=1.25, delay=(1, 4), outcome=0.65, rest=(1, 4))


def timed(trials: pd.DataFrame, timing: Timing, rng: np.random.Generator) -> pd.DataFrame:
    """Add the trial table's five times. The clock starts again in each person's each run."""
    n, answered = len(trials), trials["choice"].notna()
    response, delay, rest = (
        pd.Series(rng.uniform(*span, n), trials.index)
        for span in (timing.response, timing.delay, timing.rest)
    )
    cue = response if timing.cue is None else timing.cue
    length = cue + delay + timing.outcome + rest
    runs = [trials[name] for name in trials.filter(["participant_id", "run"])]
    onset = timing.lead_in + length.groupby(runs).cumsum() - length
    times = pd.DataFrame(
        {
            "onset": onset,
            "duration": cue,
            "response_time": response.where(answered),
            "outcome_onset": (onset + cue + delay).where(answered),
            "outcome_duration": timing.outcome,
        }
    )
    return trials.join(times.round(3))
