"""Simulated people on real people's trials: their blocks, offers, misses and feedback.

Choosing what the real person chose brings the real outcome. Any other choice borrows one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bids_app.arrays import Bools, Floats, Ints
from bids_app.models.model import Model
from bids_app.models.sequences import Sequences
from bids_app.simulation.agents import Agents
from bids_app.simulation.payoffs import Payoffs

BORROWED = ["outcome", "extreme", "won", "opposite"]


@dataclass(frozen=True)
class Played:
    """Arrays of (packed trials, replicates)."""

    option: Ints
    donor: Ints
    """The packed trial whose outcome was given."""
    lost: Bools
    """Where the parameters proved impossible, so that the choices mean nothing."""


class Replay(Payoffs):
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
            donor[borrows] = self.donors(option[borrows], trial[borrows], rng)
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
