"""Planted effects are found; noise is not; a held-out person teaches the classifier nothing."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from bids_app.inference.clusters import Lattice
from bids_app.prediction import folds, selection
from bids_app.prediction.features import Block
from bids_app.prediction.statistics import auc, balanced_accuracy, correlation, permutation_p
from bids_app.prediction.validation import cross_validate, fit_final
from tests.group_study import BLOB, noise

CLASSIFIERS = ["svc", "logistic", "rvm"]
SMALL = (6, 6, 5)
SELECTORS = {
    "none": None,
    "elastic_net": selection.elastic_net,
    "clusters": partial(selection.largest_clusters, Lattice(np.ones(SMALL, bool), 18), 0.05, 2),
}


def scores(blocks, labels, outer=None):
    labels = np.atleast_2d(labels)
    outer = folds.leave_one_out(labels.shape[1]) if outer is None else outer
    order = np.random.default_rng(0).permutation(labels.shape[1])
    return cross_validate(blocks, labels, outer, CLASSIFIERS, order).scores


def test_a_planted_effect_is_classified_and_weighted_where_it_was_planted():
    truth = np.arange(30) < 13
    values = (noise(30) + 2.5 * truth[:, None, None, None] * BLOB).reshape(30, -1)
    labels = folds.permuted(truth, 39, np.random.default_rng(0))
    for name, found in scores([Block(values)], labels).items():
        assert auc(truth, found[0]) > 0.85, name
        assert permutation_p(balanced_accuracy(labels, found)) <= 0.05, name
    for name, model in fit_final([Block(values)], truth, CLASSIFIERS, np.arange(30)).items():
        assert BLOB.ravel()[model.pattern(values).argsort()[-50:]].mean() > 0.9
        # The region is 3% of the map. The RVM's weights are a few people's maps, noise and all.
        inside = BLOB.ravel()[(model.weights[0] * values.std(axis=0)).argsort()[-50:]].mean()
        assert inside > (0.5 if name == "rvm" else 0.9)
    assert BLOB.ravel()[selection.elastic_net(values, truth, np.arange(30))].mean() > 0.5


def test_one_informative_column_is_not_drowned_by_many_voxels():
    rng, labels = np.random.default_rng(0), np.arange(30) < 15
    blocks = [Block(rng.normal(size=(30, 20_000))), Block(rng.normal(3 * labels)[:, None])]
    assert all(auc(labels, found[0]) > 0.9 for found in scores(blocks, labels).values())


def test_a_smaller_class_is_recognised_among_many_voxels():
    rng, labels = np.random.default_rng(0), np.arange(36) < 9
    values = rng.normal(size=(36, 5000))
    values[labels, :500] += 0.8
    found = scores([Block(values)], labels)
    assert all(balanced_accuracy(labels, found[name][0]) > 0.9 for name in ("svc", "logistic"))


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_held_out_persons_label_never_changes_their_score(selector):
    values, labels = noise(18, shape=SMALL).reshape(18, -1), np.tile(np.arange(18) < 9, (3, 1))
    labels[1, 0], labels[2, 16] = False, True
    outer = np.arange(18)[None, None] % 3
    for found in scores([Block(values, SELECTORS[selector])], labels, outer).values():
        assert_allclose(found[1, 0, 0::3], found[0, 0, 0::3], atol=1e-9)
        assert_allclose(found[2, 0, 1::3], found[0, 0, 1::3], atol=1e-9)
        assert not np.allclose(found[1], found[0])


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_held_out_persons_map_never_changes_the_others_in_their_fold(selector):
    values, labels = noise(18, shape=SMALL).reshape(18, -1), np.arange(18) < 9
    altered, outer = values.copy(), np.arange(18)[None, None] % 3
    altered[0] = 30 * altered[0] + 5
    before, after = (
        scores([Block(x, SELECTORS[selector])], labels, outer) for x in (values, altered)
    )
    for name in CLASSIFIERS:
        assert_allclose(after[name][0, 0, 3::3], before[name][0, 0, 3::3], atol=1e-5)


def assert_chance(figures):
    figures = np.array(figures)
    assert figures.mean() < 0.5 + 2.5 * figures.std() / np.sqrt(len(figures))


@pytest.mark.parametrize("positive", [10, 6])
def test_class_sizes_do_not_betray_the_held_out_label_among_many_voxels(positive):
    """With the classifiers' own intercepts, the AUC here is far from one half."""
    labels, rng = np.arange(20) < positive, np.random.default_rng(0)
    runs = [scores([Block(rng.normal(size=(20, 5000)))], labels) for _ in range(16)]
    for name in CLASSIFIERS:
        assert 0.33 < np.mean([auc(labels, run[name][0]) for run in runs]) < 0.62, name


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("selector", "n_folds", "seeds"),
    [("none", None, 60), ("none", 4, 150), ("clusters", 4, 80), ("elastic_net", 3, 16)],
)
def test_noise_is_significant_no_more_than_one_time_in_twenty(selector, n_folds, seeds):
    truth, figures = np.arange(20) < 9, {name: [] for name in CLASSIFIERS}
    for seed in range(seeds):
        rng = np.random.default_rng([seed, 1])
        block = Block(noise(20, seed, SMALL).reshape(20, -1), SELECTORS[selector])
        labels = folds.permuted(truth, 19, rng)
        outer = folds.stratified(labels, n_folds, 1, rng) if n_folds else None
        for name, found in scores([block], labels, outer).items():
            figures[name].append([balanced_accuracy(labels, found), auc(labels, found)])
    for runs in map(np.array, figures.values()):
        for statistic in runs.transpose(1, 0, 2):
            alarms = sum(permutation_p(run) <= 0.05 for run in statistic)
            assert binomtest(alarms, seeds, 0.05, alternative="greater").pvalue > 0.01
            # On noise a shuffled labelling is as true as the first.
            assert_chance(statistic[:, 0])
            assert_chance(statistic.mean(axis=1))


def test_probability_correlates_with_improvement_in_noise_one_time_in_twenty():
    found = []
    for rng in map(np.random.default_rng, range(100)):
        improvement = rng.standard_normal(20)
        shuffled = folds.permuted(improvement, 19, rng)
        held_out = scores([Block(rng.standard_normal((20, 1)))], shuffled > np.median(improvement))
        found.append(correlation(held_out["logistic"], shuffled)["bend_p"])
    assert binomtest(sum(p <= 0.05 for p in found), 100, 0.05).pvalue > 0.01
    assert 0.43 < np.mean(found) < 0.62
