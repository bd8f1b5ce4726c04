"""Simulated people on real people's trials: their blocks, offers, misses and feedback.

Choosing what the real person chose brings the real outcome. Any other choice borrows the outcome
of another trial, its donor, by one of the rules of `UNCHOSEN`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bids_app.arrays import Bools, Floats, Ints
from bids_app.errors import UsageError
from bids_app.models.model import Model
from bids_app.models.sequences import Sequences
from bids_app.settings.checks import Unchosen
from bids_app.simulation.agents import Agents

NEIGHBOURS = 3
MEMORY = 0.8
"""The weight that past outcomes keep from one trial to the next, in comparing the rules."""
BORROWED = ["outcome", "extreme", "won", "opposite"]
UNCHOSEN = {
    "opposite": "An option that the person did not choose pays the other of the two outcomes.",
    "nearby": "An option that the person did not choose pays what it paid on a nearby "
    f"choice of it, taken at random: the next {NEIGHBOURS}, or the {NEIGHBOURS} before the last.",
}


@dataclass(frozen=True)
class Played:
    """Arrays of (packed trials, replicates)."""

    option: Ints
    donor: Ints
    """The packed trial whose outcome was given."""
    lost: Bools
    """Where the parameters proved impossible, so that the choices mean nothing."""


@dataclass(frozen=True)
class Replay:
    sequences: Sequences
    asked: Unchosen | None = None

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
        return table[fields["feedback"][0] > 0] if "feedback" in fields else table

    @cached_property
    def chosen(self) -> Ints:
        return self.sequences.fields["chosen"].argmax(axis=0)

    @cached_property
    def _paired(self) -> bool:
        two_outcomes = self._real.groupby("sequence")["outcome"].nunique().max() <= 2
        return two_outcomes and self.sequences.shape.n_options == 2

    def check(self) -> None:
        if self.asked == "opposite" and not self._paired:
            raise UsageError(
                'behavior.checks.unchosen is "opposite", which needs fixed pairs of options with '
                'two outcomes in a block. Set it to "nearby".'
            )

    @cached_property
    def rule(self) -> Unchosen:
        self.check()
        return self.asked or ("opposite" if self._paired and self._opposed() else "nearby")

    def _opposed(self) -> bool:
        """Whether an outcome is better foretold if one option's wins count against the other."""
        real, wins = self._real, np.zeros(len(self.chosen))
        wins[real.index] = np.sign(real["outcome"] - real["outcome"].to_numpy()[self._opposites])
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

    def _donors(self, option: Ints, trial: Ints, rng: np.random.Generator) -> Ints:
        """For choices at packed trials with feedback, the trials whose outcomes they borrow."""
        if self.rule == "opposite":
            real = self._real.index.to_numpy()
            return real[self._opposites[np.searchsorted(real, trial)]]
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

    def play(self, model: Model, theta: Floats, rng: np.random.Generator) -> Played:
        """Let people with unconstrained (units, parameters, replicates) play."""
        sequences, replicates = self.sequences, theta.shape[2]
        each = theta[sequences.unit].transpose(0, 2, 1).reshape(-1, theta.shape[1])
        agents = Agents(model, each, sequences.shape.n_options)
        options, given = [], []
        for trial, fields in _walk(agents, sequences, replicates):
            option = agents.choose(rng, fields.get("offered"))
            borrows = (option != self.chosen[trial]) & (np.ravel(fields.get("feedback", 1)) > 0)
            donor = trial.copy()
            donor[borrows] = self._donors(option[borrows], trial[borrows], rng)
            agents.see(option, **fields, **{k: sequences.fields[k][:, donor] for k in BORROWED})
            options.append(option)
            given.append(donor)
        return Played(
            np.concatenate(options).reshape(-1, replicates),
            np.concatenate(given).reshape(-1, replicates),
            agents.lost.reshape(-1, replicates)[sequences.sequence],
        )

    def probabilities(self, model: Model, theta: Floats) -> Floats:
        """Every option's probability along the real choices: (options, packed trials)."""
        sequences, steps = self.sequences, []
        agents = Agents(model, theta[sequences.unit], sequences.shape.n_options)
        for trial, fields in _walk(agents, sequences, 1):
            steps.append(np.exp(agents.log_probabilities(fields.get("offered"))))
            shown = {name: sequences.fields[name][:, trial] for name in BORROWED}
            agents.see(self.chosen[trial], **fields, **shown)
        return np.where(agents.lost[sequences.sequence], np.nan, np.concatenate(steps, axis=1))


def _walk(
    agents: Agents, sequences: Sequences, replicates: int
) -> Iterator[tuple[Ints, dict[str, Floats]]]:
    """Yield each running agent's packed trial, and what no choice can change about it."""
    given = [name for name in ("offered", "feedback") if name in sequences.fields]
    for span, _ in sequences.steps:
        trial = np.repeat(np.arange(span.start, span.stop), replicates)
        agents.keep(len(trial))
        yield trial, {name: sequences.fields[name][:, trial] for name in given}
