"""The batched solvers against scikit-learn's, on the features themselves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.prediction import baseline_scores
from bids_app.inference.clusters import Lattice
from bids_app.prediction import folds, selection
from bids_app.prediction.classifiers import COSTS, LOSSES
from bids_app.prediction.features import MANY_FOLDS, Block, inner_products
from bids_app.prediction.linear import minimise
from bids_app.prediction.relevance import fit_relevance
from bids_app.prediction.validation import cross_validate, fit_final

PEERS = {"svc": (LinearSVC, {}), "logistic": (LogisticRegression, {"solver": "liblinear"})}


def cohort(people=30, positive=11, features=200, planted=10, effect=1.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(people) < positive
    values = rng.normal(size=(people, features))
    values[labels, :planted] += effect
    return values * rng.uniform(0.1, 10, features) + 50, labels, rng.permutation(people)


@pytest.mark.parametrize("classifier", PEERS)
@pytest.mark.parametrize("features", [1, 12, 100])
def test_weights_are_liblinears_at_every_cost(classifier, features):
    values, labels, _ = cohort(features=features)
    values = StandardScaler().fit_transform(values) / np.sqrt(features)
    design = np.column_stack([values, np.ones(30)])[None]
    counts = folds.balanced_weights(labels, np.ones(30, bool))
    signs, start = np.tile(2.0 * labels - 1, (1, 5, 1)), np.zeros((1, 5, features + 1))
    found = minimise(LOSSES[classifier], design, signs, np.outer(COSTS, counts)[None], start, 1e-6)
    for cost, weights in zip(COSTS, found[0], strict=True):
        kind, more = PEERS[classifier]
        peer = kind(C=cost, class_weight="balanced", tol=1e-9, max_iter=100_000, **more)
        peer.fit(values, labels)
        assert_allclose(weights, np.r_[peer.coef_[0], peer.intercept_], atol=2e-4)


def test_nested_scores_are_those_of_a_pipeline_and_grid_search_on_voxels():
    values, labels, order = cohort(effect=1.5)
    found = cross_validate([Block(values)], labels[None], folds.leave_one_out(30), ["svc"], order)
    held = [0, 5, 20, 29]
    expected = baseline_scores(values, labels, order, held)
    assert_allclose(found.scores["svc"][0, 0, held], expected, atol=1e-3)


@pytest.mark.parametrize("count", [2, MANY_FOLDS])
def test_inner_products_are_scaled_by_training_people_alone(count):
    values, _, _ = cohort(features=1500)
    values[1:, 0] = 3  # constant in the first fold
    train = np.arange(30) != np.arange(count)[:, None] % 30
    for rows, found in zip(train[:2], inner_products(values, train), strict=False):
        varying = values[:, np.ptp(values[rows], axis=0) > 0]
        scaled = StandardScaler().fit(varying[rows]).transform(varying)
        assert_allclose(found, scaled @ scaled.T / scaled.shape[1], atol=1e-10)


@pytest.mark.parametrize("stratified", [False, True])
def test_a_labelling_scores_the_same_alone_and_among_others(stratified):
    values, truth, order = cohort(people=18, positive=8, features=40)
    rng = np.random.default_rng(0)
    labels, names = folds.permuted(truth, 5, rng), ["svc", "logistic", "rvm"]
    outer = folds.stratified(labels, 3, 2, rng) if stratified else folds.leave_one_out(18)
    together = cross_validate([Block(values)], labels, outer, names, order)
    alone = cross_validate([Block(values)], labels[-1:], outer[-1:], names, order)
    for name in names:
        assert_allclose(alone.scores[name][0], together.scores[name][-1], atol=1e-5)


def test_stratified_folds_share_out_each_class_under_every_labelling():
    rng = np.random.default_rng(0)
    labels = folds.permuted(np.arange(37) < 12, 20, rng)
    for own, repeats in zip(labels, folds.stratified(labels, 5, 3, rng), strict=True):
        assert all(np.ptp(np.bincount(row[m])) <= 1 for row in repeats for m in (own, ~own))
        assert not np.array_equal(*repeats[:2])


def test_the_relevance_vector_machine_recovers_true_probabilities():
    rng = np.random.default_rng(0)
    values, truth = rng.normal(size=(300, 3)), np.array([1.5, -1, 0])
    labels = rng.random(300) < expit(values @ truth)
    found = fit_relevance((values - values.mean(axis=0))[None], labels[None])[0]
    assert np.abs(expit(values @ found) - expit(values @ truth)).mean() < 0.05


def test_the_relevance_vector_machine_generalises_from_many_features():
    values, labels, _ = cohort(436, 218, features=2000, planted=200, effect=0.7)
    train = np.abs(np.arange(436) - 217.5) < 18
    scaled = StandardScaler().fit(values[train]).transform(values)
    found = fit_relevance(scaled[None, train], labels[None, train])[0]
    assert roc_auc_score(labels[~train], scaled[~train] @ found) > 0.8


@pytest.mark.parametrize("mix", selection.MIXES)
def test_the_elastic_net_is_scikit_learns(mix):
    values, labels, _ = cohort(features=40)
    values, used = StandardScaler().fit_transform(values), np.arange(30) % 6 > 0
    lassos = np.array([0.2, 0.1, 0.05])
    *_, (voxels, weights, intercept) = selection.path(values, labels, used, lassos, mix)
    cost = mix / (lassos[-1] * used.sum())
    peer = LogisticRegression(
        C=cost, l1_ratio=mix, solver="saga", class_weight="balanced", tol=1e-9, max_iter=100_000
    ).fit(values[used], labels[used])
    assert list(voxels) == list(np.flatnonzero(peer.coef_))
    assert_allclose([*weights, intercept], [*peer.coef_[0, voxels], *peer.intercept_], atol=1e-4)


def test_the_elastic_net_misses_no_voxel_outside_its_candidates(monkeypatch):
    values, labels, order = cohort(features=400)
    expected = selection.elastic_net(values, labels, order)
    monkeypatch.setattr(selection, "SPARE_CANDIDATES", 2)
    assert list(selection.elastic_net(values, labels, order)) == list(expected)


def test_cluster_selection_keeps_the_largest_cluster():
    values, labels, order = cohort(features=512, planted=16, effect=4)
    values[labels, 500] += 100
    lattice = Lattice(np.ones((8, 8, 8), bool), 6)
    found = selection.largest_clusters(lattice, 0.0001, 1, values, labels, order)
    assert list(found) == list(range(16))


def test_final_weights_on_raw_features_give_the_final_scores():
    values, labels, order = cohort()
    blocks = [Block(values[:, 2:], selection.elastic_net), Block(values[:, :2])]
    for model in fit_final(blocks, labels, ["svc", "logistic", "rvm"], order).values():
        parts = zip(blocks, model.weights, strict=True)
        scores = sum((block.values - block.values.mean(axis=0)) @ own for block, own in parts)
        assert_allclose(scores + model.intercept, model.scores, atol=1e-8)
        assert 0 < np.count_nonzero(model.weights[0]) < 198
