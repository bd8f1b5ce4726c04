"""Time nested leave-one-out SVC beside scikit-learn's Pipeline and GridSearchCV on voxels.

    python benchmarks/prediction.py [--baseline-folds N] [--voxels N] [--permutations N]

Both standardise once in each outer training fold, and share inner folds, grid, tuning criterion and
boundary. scikit-learn is timed on a few outer folds, and the ratio is of CPU time a fold, on one
thread. The permutations, the elastic net and a cohort of 370 are then timed on their own.
"""

import argparse
import time

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from bids_app.prediction import folds, selection
from bids_app.prediction.classifiers import COSTS
from bids_app.prediction.features import Block
from bids_app.prediction.statistics import auc, balanced_accuracy, permutation_p
from bids_app.prediction.validation import cross_validate


class MidwaySVC(LinearSVC):
    """LinearSVC, with its boundary midway between the classes' shrunken means."""

    def fit(self, X, y):
        super().fit(X, y)
        classes = X[y], X[~y]
        first, second = (members.mean(axis=0) for members in classes)
        noise = sum(members.var(axis=0, ddof=1).sum() / len(members) for members in classes)
        real = max(1 - noise / np.sum((first - second) ** 2), 0)
        self.intercept_ = -self.coef_ @ (real * (first + second) / 2 + (1 - real) * X.mean(axis=0))
        return self


def baseline_scores(values, labels, order, held_out):
    """Return scikit-learn's score for each of the people `held_out`, trained on all the others."""
    scores = []
    for person in held_out:
        train = np.arange(len(labels)) != person
        share = labels[train].mean()

        def gain(model, X, y, share=share):
            shortfall = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
            return -np.sum(shortfall**2 / np.where(y, share, 1 - share))

        search = GridSearchCV(
            MidwaySVC(class_weight="balanced", max_iter=100_000, random_state=0),
            {"C": COSTS},
            scoring=gain,
            cv=PredefinedSplit(folds.deal(labels[train], order[train], folds.INNER_FOLDS)),
        )
        to_unit_variance = FunctionTransformer(lambda X: X / np.sqrt(X.shape[1]))
        pipeline = make_pipeline(StandardScaler(), to_unit_variance, search)
        pipeline.fit(values[train], labels[train])
        scores.append(pipeline.decision_function(values[[person]])[0])
    return np.array(scores)


def simulate(people, voxels, rng):
    """Smooth noise, five brain-wide patterns of individual differences, and a planted effect."""
    labels = np.arange(people) < round(people * 19 / 37)
    values = gaussian_filter1d(rng.standard_normal((people, voxels), np.float32), 5)
    values /= values.std()
    values += (0.2 * rng.normal(size=(people, 5)) @ rng.normal(size=(5, voxels))).astype("f4")
    values[labels, : voxels // 100] += 1.2
    return values, labels, rng.permutation(people)


def timed(call, *arguments):
    start = time.process_time()
    return call(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline-folds", type=int, default=4, choices=range(1, 38), metavar="N")
    parser.add_argument("--voxels", type=int, default=235_000)
    parser.add_argument("--permutations", type=int, default=1000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    values, labels, order = simulate(37, options.voxels, rng)
    blocks, each = [Block(values)], folds.leave_one_out(37)
    print(f"37 maps of {options.voxels:,} voxels; CPU seconds on one thread")

    found, ours = timed(cross_validate, blocks, labels[None], each, ["svc"], order)
    held = np.linspace(0, 36, options.baseline_folds).astype(int)
    expected, theirs = timed(baseline_scores, values, labels, order, held)
    scores, ours, theirs = found.scores["svc"][0, 0, held], ours / 37, theirs / len(held)
    print(f"rlfmri: {ours:.3f} s a fold, over all 37 outer folds")
    print(f"scikit-learn: {theirs:.2f} s a fold, over {len(held)} of the 37")
    print(f"largest difference in score: {np.abs(scores - expected).max():.1e}", flush=True)
    if not np.allclose(scores, expected, atol=1e-3) or ((scores > 0) != (expected > 0)).any():
        raise SystemExit("The predictions differ.")

    shuffled = folds.permuted(labels, options.permutations, rng)
    for name in "svc", "logistic", "rvm":
        found, seconds = timed(cross_validate, blocks, shuffled, each, [name], order)
        p = permutation_p(balanced_accuracy(shuffled, found.scores[name]))
        print(f"{name}, {options.permutations:,} permutations: {seconds:.1f} s (p = {p:.3f})")

    selected = [Block(values, selection.elastic_net)]
    found, seconds = timed(cross_validate, selected, labels[None], each, ["svc"], order)
    area = auc(labels, found.scores["svc"][0])
    print(f"svc after elastic net, 37 outer folds: {seconds:.1f} s (AUC {area:.2f})", flush=True)

    values, labels, order = simulate(370, options.voxels, rng)
    outer, names = folds.stratified(labels[None], 10, 1, rng), ["svc", "logistic", "rvm"]
    _, seconds = timed(cross_validate, [Block(values)], labels[None], outer, names, order)
    print(f"370 people, three classifiers, 10 outer folds, no permutations: {seconds:.1f} s")
    print(f"ratio: {theirs / ours:.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
