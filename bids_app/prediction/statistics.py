"""How good out-of-sample scores are. A score above 0 predicts the positive class.

Scores are (repeats, people), and each figure is the mean over the repeats of a cross-validation.
"""

import numpy as np
from scipy import integrate, optimize, special, stats

from bids_app.arrays import Bools, Floats
from bids_app.glm.region_tests import bend_correlation

INTERVAL = 0.025, 0.975
BOOTSTRAPS = 2000
FEWEST_IN_A_CORRELATION = 5


def balanced_accuracy(labels: Bools, scores: Floats) -> Floats:
    """Map (..., people) and (..., repeats, people) to (...)."""
    labels = labels[..., None, :]
    right = (scores > 0) == labels
    return np.mean([right.mean(axis=(-2, -1), where=own) for own in (labels, ~labels)], axis=0)


def auc(labels: Bools, scores: Floats) -> Floats:
    """The area under the ROC curve, shaped as in `balanced_accuracy`. It may be below one half."""
    positive, negative = labels.sum(axis=-1), (~labels).sum(axis=-1)
    ranks = stats.rankdata(scores, axis=-1).mean(axis=-2)
    return (ranks.mean(axis=-1, where=labels) - (positive + 1) / 2) / negative


def balanced_posterior(tp: float, fn: float, tn: float, fp: float) -> tuple[float, float, float]:
    """The mean and 95% interval of balanced accuracy under flat priors (Brodersen et al. 2010)."""
    sensitivities = np.linspace(0, 1, 4001)
    density = stats.beta.pdf(sensitivities, tp + 1, fn + 1)

    def excess(value: float, share: float) -> float:
        below = special.betainc(tn + 1, fp + 1, np.clip(2 * value - sensitivities, 0, 1))
        return integrate.simpson(below * density, x=sensitivities) - share

    lower, upper = (optimize.brentq(excess, 0, 1, (share,)) for share in INTERVAL)
    return ((tp + 1) / (tp + fn + 2) + (tn + 1) / (tn + fp + 2)) / 2, lower, upper


def binomial_tail(correct: float, people: int, chance: float = 0.5) -> float:
    """The probability of at least so many correct guesses."""
    return float(stats.binom.sf(np.floor(correct + 1e-9) - 1, people, chance))


def permutation_p(values: Floats) -> float:
    """The share of values that reach the first, the observed one; NaN if it stands alone."""
    return float(np.mean(values >= values[0] - 1e-12)) if len(values) > 1 else np.nan


def correlation(scores: Floats, improvement: Floats) -> dict[str, float]:
    """Bend-correlate (labellings, repeats, people) with (labellings, people), shuffled alike.

    Held-out scores are not independent, so the usual t test would be far too liberal.
    """
    known = np.isfinite(improvement)
    r = np.full(len(known), np.nan)
    if known[0].sum() >= FEWEST_IN_A_CORRELATION:
        pairs = zip(special.expit(scores).mean(axis=1), improvement, known, strict=True)
        r = np.array([bend_correlation(x[use], y[use])["effect"] for x, y, use in pairs])
    p = permutation_p(np.nan_to_num(r, nan=1)) if np.isfinite(r[0]) else np.nan
    return {"bend_n": known[0].sum(), "bend_r": r[0], "bend_p": p}


def bootstrap_aucs(labels: Bools, scores: Floats, seed: int) -> Floats:
    """Resample within each class. One seed draws the same people for any scores."""
    wins = np.mean([np.sign(row[labels, None] - row[~labels]) / 2 + 0.5 for row in scores], axis=0)
    rng = np.random.default_rng(seed)
    positive, negative = (rng.multinomial(n, [1 / n] * n, BOOTSTRAPS) / n for n in wins.shape)
    return np.vecdot(positive @ wins, negative)


def compare_aucs(labels: Bools, first: Floats, second: Floats, seed: int) -> dict[str, float]:
    """The paired bootstrap test of pROC (Robin et al. 2011), two-sided."""
    areas = float(auc(labels, first)), float(auc(labels, second))
    draws = bootstrap_aucs(labels, first, seed) - bootstrap_aucs(labels, second, seed)
    difference = areas[0] - areas[1]
    with np.errstate(divide="ignore"):
        d = difference / draws.std(ddof=1) if abs(difference) > 1e-12 else 0.0
    lower, upper = np.quantile(draws, INTERVAL)
    return {
        "auc": areas[0],
        "auc_against": areas[1],
        "difference": difference,
        "difference_lower": lower,
        "difference_upper": upper,
        "d": d,
        "p": 2 * special.ndtr(-abs(d)),
    }


def performance(labels: Bools, scores: Floats, seed: int) -> dict[str, float]:
    """Summarise (labellings, people) and (labellings, repeats, people); the first is observed."""
    accuracies, areas = balanced_accuracy(labels, scores), auc(labels, scores)
    truth, predicted = labels[0], (scores[0] > 0).mean(axis=0)
    tp, fp = predicted[truth].sum(), predicted[~truth].sum()
    fn, tn = (1 - predicted[truth]).sum(), (1 - predicted[~truth]).sum()
    mean, lower, upper = balanced_posterior(tp, fn, tn, fp)
    auc_lower, auc_upper = np.quantile(bootstrap_aucs(truth, scores[0], seed), INTERVAL)
    return {
        "n": len(truth),
        "n_positive": int(truth.sum()),
        "balanced_accuracy": accuracies[0],
        "auc": areas[0],
        "p_perm": permutation_p(accuracies),
        "p_perm_auc": permutation_p(areas),
        "permutations": len(labels) - 1,
        "auc_permuted": areas[1:].mean() if len(areas) > 1 else np.nan,
        "posterior_mean": mean,
        "posterior_lower": lower,
        "posterior_upper": upper,
        "auc_lower": auc_lower,
        "auc_upper": auc_upper,
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "ppv": tp / (tp + fp) if tp + fp else np.nan,
        "npv": tn / (tn + fn) if tn + fn else np.nan,
        "tp": tp,
        "fn": fn,
        "tn": tn,
        "fp": fp,
        # Against one half, always naming the larger class would pass for skill.
        "p_binomial": binomial_tail(tp + tn, len(truth), max(truth.mean(), 1 - truth.mean())),
    }
