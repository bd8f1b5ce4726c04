"""Against the confusion matrices of Queirazza et al. 2019, and other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from bids_app.prediction import statistics


def confusion(tp, fn, tn, fp):
    counts = [tp, fn, tn, fp]
    return np.repeat([True, True, False, False], counts), np.repeat([1.0, -1, -1, 1], counts)


@pytest.mark.parametrize(
    ("counts", "plain", "posterior"),
    [
        ((12, 7, 15, 3), 0.73246, (0.709524, 0.569091, 0.832957)),
        ((11, 8, 15, 3), 0.70614, (0.685714, 0.545002, 0.812080)),
        ((13, 6, 13, 5), 0.70322, (0.683333, 0.537188, 0.813336)),
    ],
)
def test_balanced_accuracy_follows_from_sensitivity_and_specificity(counts, plain, posterior):
    labels, scores = confusion(*counts)
    found = statistics.performance(labels[None], scores[None, None], 0)
    tp, fn, tn, fp = counts
    assert found["balanced_accuracy"] == pytest.approx(plain, abs=5e-6)
    ends = [found[f"posterior_{name}"] for name in ("mean", "lower", "upper")]
    assert_allclose(ends, posterior, atol=2e-6)
    rates = [found[name] for name in ("sensitivity", "specificity", "ppv", "npv")]
    assert_allclose(rates, [tp / 19, tn / 18, tp / (tp + fp), tn / (tn + fn)])
    assert np.isnan(found["p_perm"])


def test_the_binomial_p_is_a_tail_and_not_a_point():
    assert statistics.binomial_tail(27, 37) == pytest.approx(0.003816, abs=5e-7)
    assert statistics.binomial_tail(26, 37) == pytest.approx(0.010037, abs=5e-7)


def test_always_naming_the_larger_class_is_not_significant():
    labels, scores = confusion(0, 7, 30, 0)
    assert statistics.performance(labels[None], scores[None, None], 0)["p_binomial"] > 0.5


def test_auc_and_accuracy_are_scikit_learns_averaged_over_repeats_with_ties():
    rng = np.random.default_rng(0)
    labels = rng.random(40) < 0.3
    scores = (rng.normal(size=(3, 40)) - labels).round()
    expected = np.mean([roc_auc_score(labels, row) for row in scores])
    assert statistics.auc(labels, scores) == pytest.approx(expected)
    assert expected < 0.5
    assert statistics.bootstrap_aucs(labels, scores, 0).mean() == pytest.approx(expected, abs=0.01)
    expected = np.mean([balanced_accuracy_score(labels, row > 0) for row in scores])
    assert statistics.balanced_accuracy(labels, scores) == pytest.approx(expected)


def test_the_paired_comparison_agrees_with_delongs_variance():
    rng = np.random.default_rng(1)
    labels, shared = np.arange(200) < 80, rng.normal(size=200)
    first, second = (shared + 0.5 * rng.normal(size=200) + gain * labels for gain in (1, 0.7))
    wins = [1.0 * (x[labels, None] > x[~labels]) for x in (first, second)]
    gap = wins[0] - wins[1]
    error = np.sqrt(gap.mean(axis=1).var() / 80 + gap.mean(axis=0).var() / 120)
    found = statistics.compare_aucs(labels, first[None], second[None], 0)
    assert found["d"] == pytest.approx(gap.mean() / error, rel=0.08)
    same = statistics.compare_aucs(labels, first[None], 2 * first[None], 0)
    assert (same["d"], same["p"]) == (0, 1)


def test_a_permutation_p_counts_the_observed_value_and_ties():
    assert statistics.permutation_p(np.array([0.7, 0.7, 0.2, 0.9, 0.1])) == 3 / 5
    assert statistics.permutation_p(np.r_[1, np.zeros(99)]) == 0.01
