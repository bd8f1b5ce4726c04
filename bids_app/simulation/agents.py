"""Simulated people who choose by a model, all at once."""

import numpy as np

from bids_app.arrays import Bools, Floats, Ints
from bids_app.models import Trial
from bids_app.models.evaluate import initial_state
from bids_app.models.model import Model
from bids_app.models.trace import Shape

EXTREME_FROM = 0.5


class Agents:
    def __init__(self, model: Model, theta: Floats, n_options: int = 2) -> None:
        """`theta` is (people, parameters), unconstrained."""
        self.model, self.n, self.shape = model, len(theta), Shape(n_options)
        self.p = model.complete(model.natural(theta.T[:, None, :, None]))
        self.state = self.start = initial_state(model, self.p, n_options, self.n)

    @np.errstate(all="ignore")
    def choose(self, rng: np.random.Generator) -> Ints:
        options = range(self.shape.n_options)
        asked = (self._trial(np.full(self.n, option)) for option in options)
        log_p = np.concatenate([self.model.log_probability(self.p, self.state, t) for t in asked])
        return np.argmax(log_p[..., 0] + rng.gumbel(size=log_p.shape[:2]), axis=0)

    @np.errstate(all="ignore")
    def learn(self, choice: Ints, won: Bools, better: Floats, worse: Floats) -> Floats:
        """Give each person the better outcome or the worse, and return what they got."""
        outcome = np.where(won, better, worse)
        extreme = np.abs(outcome) >= EXTREME_FROM
        shown = {"outcome": outcome, "opposite": better + worse - outcome}
        trial = self._trial(choice, won=won, extreme=extreme, **shown)
        self.state, _ = self.model.update(self.p, self.state, trial)
        return outcome

    def restart(self, who: Bools) -> None:
        self.state = {
            name: np.where(who[:, None], self.start[name], value)
            for name, value in self.state.items()
        }

    def _trial(self, choice: Ints, **fields: np.ndarray) -> Trial:
        options = np.arange(self.shape.n_options)[:, None]
        fields |= {"chosen": options == choice, "first": options == 0}
        return self.shape.trial({k: np.atleast_2d(v)[..., None] * 1.0 for k, v in fields.items()})
