"""What the options that a real person did not choose would have paid.

Each such choice borrows the outcome of a real trial, its donor, by one of the rules of `UNCHOSEN`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bids_app.arrays import Floats, Ints
from bids_app.errors import UsageError
from bids_app.models.sequences import Sequences
from bids_app.settings.checks import Unchosen

NEIGHBOURS = 3
MEMORY = 0.8
"""The weight that past outcomes keep from one trial to the next, in comparing the rules."""
BALANCE = 0.06
"""How far from 1 the two options' rates of winning may sum, beyond sampling error."""
UNCHOSEN = {
    "opposite": "An option that the person did not choose pays the other of the two outcomes.",
    "alike": "An option that the person did not choose pays what one of their choices of a better "
    "option paid in that block, or of a worse one, according to which it then was.",
    "nearby": "An option that the person did not choose pays what it paid on a nearby "
    f"choice of it, taken at random: the next {NEIGHBOURS}, or the {NEIGHBOURS} before the last. "
    "That blurs any reversals, unless behavior.checks.better_chosen says where they are.",
}


@dataclass(frozen=True)
class Payoffs:
    sequences: Sequences
    asked: Unchosen | None = None
    better: pd.Series | None = None
    """For each row of the trial table, whether the better option was chosen."""

    @cached_property
    def _real(self) -> pd.DataFrame:
        """The packed trials that had feedback."""
        sequences, fields = self.sequences, self.sequences.fields
        conditions = pd.factorize(sequences.units.get("condition", np.zeros(len(sequences.units))))
        table = pd.DataFrame(
            {
                "condition": conditions[0][sequences.unit][sequences.sequence],
                "sequence": sequences.sequence,
                "option": self.chosen,
                "outcome": fields["outcome"][0],
            }
        )
        table["right"] = np.nan if self.better is None else self.better.to_numpy()[sequences.row]
        return table[fields["feedback"][0] > 0] if "feedback" in fields else table

    @cached_property
    def chosen(self) -> Ints:
        return self.sequences.fields["chosen"].argmax(axis=0)

    @cached_property
    def _paired(self) -> bool:
        two_outcomes = self._real.groupby("sequence")["outcome"].nunique().max() <= 2
        return two_outcomes and self.sequences.shape.n_options == 2

    @cached_property
    def _ranked(self) -> bool:
        right = self._real["right"]
        return self.sequences.shape.always_offered and right.notna().all() and right.nunique() == 2

    def check(self) -> None:
        needs = {
            "opposite": (self._paired, "fixed pairs of options with two outcomes in a block"),
            "alike": (self._ranked, "better_chosen on every trial, and the same offers in a block"),
        }
        if self.asked in needs and not needs[self.asked][0]:
            raise UsageError(
                f'behavior.checks.unchosen is "{self.asked}", which needs {needs[self.asked][1]}. '
                "Remove it, or name another rule."
            )

    @cached_property
    def rule(self) -> Unchosen:
        self.check()
        if self.asked:
            return self.asked
        if self._ranked:
            return "opposite" if self._paired and self._balanced() else "alike"
        return "opposite" if self._paired and self._opposed() else "nearby"

    @cached_property
    def _wins(self) -> pd.Series:
        """For each row of `_real`, 1 for the better of two outcomes and -1 for the worse."""
        outcome = self._real["outcome"]
        return np.sign(outcome - outcome.to_numpy()[self._opposites])

    def _balanced(self) -> bool:
        """Whether the better option wins as often as the worse one loses."""
        ranks = (self._wins / 2).groupby(self._real["right"])
        return abs(ranks.mean().sum()) < BALANCE + np.sqrt((1 / ranks.size()).sum())

    def _opposed(self) -> bool:
        """Whether an outcome is better foretold if one option's wins count against the other."""
        real, wins = self._real, np.zeros(len(self.chosen))
        wins[real.index] = self._wins
        past = np.zeros((2, len(self.sequences.unit)))
        own, other = np.zeros((2, len(wins)))
        for span, _ in self.sequences.steps:
            option, running = self.chosen[span], np.arange(span.stop - span.start)
            own[span], other[span] = past[option, running], past[1 - option, running]
            past *= MEMORY
            past[option, running] += wins[span]

        def error(*columns: Floats) -> float:
            design, target = np.column_stack(columns)[real.index], wins[real.index]
            return ((target - design @ np.linalg.lstsq(design, target)[0]) ** 2).sum()

        always = np.ones(len(wins))
        return error(always, own - other) < error(always, own)

    @cached_property
    def _opposites(self) -> Ints:
        """For each row of `_real`, the position there of a trial with the other outcome."""
        real = self._real.reset_index(drop=True)
        outcomes = real.groupby("sequence")["outcome"]
        best, worst = outcomes.transform("idxmax"), outcomes.transform("idxmin")
        donors = np.where(real["outcome"] == outcomes.transform("max"), worst, best)
        # Where a sequence showed one outcome alone, mirror it in the range that anyone saw.
        for _, rows in real.groupby("condition"):
            levels, first = np.unique(rows["outcome"], return_index=True)
            alone = rows[best[rows.index] == worst[rows.index]]
            mirrored = levels[0] + levels[-1] - alone["outcome"].to_numpy()
            nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, mirrored)
            donors[alone.index] = rows.index[first[nearest]]
        return donors

    @cached_property
    def _choices(self) -> Ints:
        """The trials with feedback as sorted keys, which count sequence, option and then trial."""
        real, n_options = self._real, self.sequences.shape.n_options
        return np.sort(
            (real["sequence"] * n_options + real["option"]) * len(self.chosen) + real.index
        )

    @cached_property
    def _best(self) -> Floats:
        """For each row of `_real`, the option that was then the better; NaN if never found."""
        real = self._real
        if self.sequences.shape.n_options == 2:
            return np.where(real["right"], real["option"], 1 - real["option"])
        # After a reversal, the person's next right choice shows what had become the best.
        found = real["option"].where(real["right"] == 1).groupby(real["sequence"])
        following = found.bfill()
        return following.mask(following == real["option"]).fillna(found.ffill()).to_numpy()

    @cached_property
    def _ranks(self) -> tuple[Ints, Ints]:
        """Pools of trials as sorted keys, each trial once for its sequence and once for its
        condition, worse choices before better; and the pools of each row of `_real`."""
        real, n_sequences = self._real, len(self.sequences.unit)
        pools = 2 * np.array([real["sequence"], n_sequences + real["condition"]])
        keys = (pools + real["right"].to_numpy(int)) * len(self.chosen) + real.index.to_numpy()
        return np.sort(keys.ravel()), pools

    def donors(self, option: Ints, trial: Ints, rng: np.random.Generator) -> Ints:
        """For choices at packed trials with feedback, the trials whose outcomes they borrow."""
        if self.rule == "nearby":
            return self._nearby(option, trial, rng)
        real = self._real.index.to_numpy()
        row = np.searchsorted(real, trial)
        if self.rule == "opposite":
            return real[self._opposites[row]]
        (keys, pools), n = self._ranks, len(self.chosen)
        own, shared = pools[:, row] + (option == self._best[row])
        # Take the narrowest pool that has any trial.
        stretch = np.searchsorted(keys, [pools[1, row] * n, (pools[1, row] + 2) * n])
        for pool in shared, own:
            narrower = np.searchsorted(keys, [pool * n, (pool + 1) * n])
            stretch = np.where(narrower[0] < narrower[1], narrower, stretch)
        return keys[rng.integers(*stretch)] % n

    def _nearby(self, option: Ints, trial: Ints, rng: np.random.Generator) -> Ints:
        keys, n, n_options = self._choices, len(self.chosen), self.sequences.shape.n_options
        sequence = self.sequences.sequence[trial] * n_options
        start, here, stop = (
            np.searchsorted(keys, (sequence + option) * n + t) for t in (0, trial, n)
        )
        # People leave an option after it has done badly, so its last outcome is no fair sample.
        skipping = (here > start) & (stop - start > 1)
        first = np.maximum(start, here - 1 - NEIGHBOURS)
        last = np.minimum(stop, here + NEIGHBOURS) - skipping
        # An option that the person never tried borrows from their other options.
        whole = np.searchsorted(keys, [sequence * n, (sequence + n_options) * n])
        drawn = rng.integers(*np.where(start < stop, [first, last], whole))
        return keys[drawn + (skipping & (drawn >= here - 1))] % n
