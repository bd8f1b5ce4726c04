"""Learning tasks for simulated people. Each returns a trial table without timing."""

from string import ascii_uppercase

import numpy as np
import pandas as pd

from bids_app.dataset.trial_table import OPTION_SEPARATOR
from bids_app.simulation.agents import Agents

BETTER = "better_chosen"
BROWN_OUTCOMES = np.array([[0.70, 0.20], [0.75, 0.25], [0.80, 0.30]])


def bandit_task(
    agents: Agents,
    rng: np.random.Generator,
    n_blocks: int = 4,
    block_length: int = 30,
    outcomes: tuple[float, float] = (1, 0),
) -> pd.DataFrame:
    """Blocks of new options: one gives the better outcome 75% of the time, the others 25%."""
    rounds = []
    better, worse = np.array(outcomes)[:, None]
    for block in range(1, n_blocks + 1):
        agents.restart(np.ones(agents.n, bool))
        good = rng.integers(agents.shape.n_options, size=agents.n)
        for _ in range(block_length):
            choice = agents.choose(rng)
            won = rng.random(agents.n) < np.where(choice == good, 0.75, 0.25)
            outcome = agents.learn(choice, won, better, worse)
            rounds.append({"block": block, "choice": choice, "outcome": outcome})
    return _table(agents, rounds)


def reversal_task(
    agents: Agents,
    rng: np.random.Generator,
    n_trials: int = 180,
    mean_delay: float = 3,
    zero_truncated: bool = False,
) -> pd.DataFrame:
    """Queirazza's task: 70/30 outcomes of +1 and -1, which reverse as the person learns.

    Five good choices in six start a Poisson delay, after which the options swap. The paper's
    delay is `zero_truncated`.
    """
    rounds = []
    good, delay = rng.integers(2, size=agents.n), np.full(agents.n, np.inf)
    recent = np.zeros((6, agents.n))
    for trial in range(n_trials):
        choice = agents.choose(rng)
        won = rng.random(agents.n) < np.where(choice == good, 0.7, 0.3)
        outcome = agents.learn(choice, won, np.ones(1), -np.ones(1))
        rounds.append({"block": 1, "choice": choice, "outcome": outcome, BETTER: choice == good})
        recent[trial % 6] = choice == good
        learned = (recent.sum(axis=0) >= 5) & np.isinf(delay)
        drawn = rng.poisson(mean_delay, agents.n)
        while zero_truncated and not drawn.all():
            drawn = np.where(drawn, drawn, rng.poisson(mean_delay, agents.n))
        delay = np.where(learned, drawn, delay - 1)
        swap = delay == 0
        good, delay[swap], recent[:, swap] = np.where(swap, 1 - good, good), np.inf, 0
    return _table(agents, rounds)


def brown_task(agents: Agents, rng: np.random.Generator, losses: bool = False) -> pd.DataFrame:
    """One valence of Brown's task: 75/25 outcomes in dollars, in blocks that end once learned.

    A block ends at 7 good choices in 10 (the first after 15 trials or more), and the task after
    50 trials with 25 good choices among them, or at 100 trials.
    """
    rounds, n = [], agents.n
    block, age, n_good, good, pair = np.zeros((5, n), int)
    recent, fresh = np.zeros((10, n)), np.ones(n, bool)
    for trial in range(100):
        agents.restart(fresh)
        block, age, recent[:, fresh] = block + fresh, np.where(fresh, 1, age + 1), 0
        good = np.where(fresh, rng.integers(2, size=n), good)
        pair = np.where(fresh, rng.integers(3, size=n), pair)
        large, small = BROWN_OUTCOMES[pair].T
        choice = agents.choose(rng)
        won = rng.random(n) < np.where(choice == good, 0.75, 0.25)
        outcome = agents.learn(choice, won, *((-small, -large) if losses else (large, small)))
        playing = (trial < 50) | (n_good < 25)
        made = np.where(playing, choice, -1)
        rounds.append({"block": block, "choice": made, "outcome": outcome, BETTER: choice == good})
        recent[trial % 10], n_good = choice == good, n_good + (choice == good)
        fresh = (recent.sum(axis=0) >= 7) & (age >= np.where(block == 1, 15, 10))
    return _table(agents, rounds)


def identifiers(n_people: int) -> list[str]:
    width = max(len(str(n_people)), 2)
    return [f"sub-{i:0{width}}" for i in range(1, n_people + 1)]


def _table(agents: Agents, rounds: list[dict]) -> pd.DataFrame:
    """Turn rounds over people into rows. A choice of -1 means that the person has finished."""
    table = pd.DataFrame(
        {
            "participant_id": np.repeat(identifiers(agents.n), len(rounds)),
            "trial": np.tile(np.arange(len(rounds)) + 1, agents.n),
        }
        | {
            name: np.transpose([np.broadcast_to(r[name], agents.n) for r in rounds]).ravel()
            for name in rounds[0]
        }
    )
    table = table[table["choice"] >= 0].reset_index(drop=True)
    table = table.astype(dict.fromkeys(table.filter([BETTER]), int))
    labels = np.array(list(ascii_uppercase[: agents.shape.n_options]))
    return table.assign(choice=labels[table["choice"]], options=OPTION_SEPARATOR.join(labels))
