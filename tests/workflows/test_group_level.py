import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from bids_app.errors import DataError, UsageError
from bids_app.glm.region_tests import bend_correlation
from bids_app.settings.group import Group
from bids_app.workflows.group.run import check_group
from tests.group_study import AFFINE, BLOB, CENTER, GroupStudy, identifiers, noise

SPHERE = f"tests = {{}}\nregions.core.center = {CENTER}\n[group.region_tests.a]\n"
SCORE, OTHER = np.random.default_rng(5).normal(size=(2, 40))


@pytest.fixture
def study(tmp_path):
    return GroupStudy(tmp_path)


def planted(values):
    return BLOB * values[:, None, None, None]


@pytest.mark.parametrize("options", ["tfce = true\nvoxel_fdr = true", "estimator = 'flame1'"])
def test_a_planted_relation_is_found_and_missing_people_are_listed(study, options):
    study.table(bdi=np.r_[np.nan, SCORE[1:]], age=OTHER)
    study.add(noise(40) - planted(2 * SCORE))
    text = f"permutations = 39\n{options}\ntests.a = {{formula = 'bdi + age', term = 'bdi'}}"
    (summary,) = study.run(text)
    assert summary["left_out"] == [{"participant_id": "sub-01", "reason": "no value for bdi"}]
    assert (study.read(summary, "zThresholded")[BLOB > 0] < 0).mean() > 0.9
    assert study.read(summary, "clusters").loc[0, ["sign", "significant"]].tolist() == [-1, True]


def test_lost_voxels_and_a_hopeless_sample_are_reported(study):
    effects = noise(5)
    mask = np.ones_like(effects)
    mask[2, :4], effects[:, -1] = 0, 1
    study.add(effects, mask=mask)
    (summary,) = study.run("cluster_z = 6")
    notes = " ".join(summary["notes"])
    assert "sub-03 lacks 25%" in notes
    assert "252 voxels have no variance" in notes
    assert "below 0.0625" in notes
    assert {"x", "p_perm", "significant"} < set(study.read(summary, "clusters"))


def test_a_z_given_as_p_is_refused():
    with pytest.raises(ValueError, match="cluster_z"):
        Group(cluster_p=3.1)


def test_a_change_is_a_paired_t_test_of_one_model(study):
    before, after, text = noise(10), noise(10, 1), "tests.a.change = ['ses-pre', 'post']"
    study.add(before, session="pre")
    study.add(after, session="post")
    assert_allclose(study.read(*study.run(text), "t"), stats.ttest_rel(after, before)[0], atol=1e-4)
    people = pd.DataFrame({"participant_id": "sub-01", "session": ["pre", "post"]})
    with pytest.raises(UsageError, match="count twice"):
        check_group(study.job(), people)
    study.add(after, session="late", model="other")
    with pytest.raises(UsageError, match="regressor_model"):
        study.run(text.replace("post", "late"))


def test_maps_on_another_grid_are_refused(study):
    study.add(noise(6))
    nib.Nifti1Image(BLOB, 2 * AFFINE).to_filename(study.root / "out" / study.levels.maps[3].effect)
    with pytest.raises(DataError, match="different voxel grids"):
        study.run()


@pytest.mark.parametrize("summary", ["mean", "eigenvariate"])
def test_moderation_equals_statsmodels_and_its_loss_is_found(study, summary):
    study.table(anhedonia=SCORE)
    for seed, (session, size) in enumerate([("pre", 1), ("post", 0)]):
        study.add(planted(OTHER), session=session)
        study.add(noise(40, seed) + planted(size * OTHER * SCORE + 2), "chosenValue", session)
    text = f"{SPHERE}summary = '{summary}'\nsignal = 'prediction_error'\n"
    text += "formula = 'signal * anhedonia'\nterm = 'anhedonia:signal'\n"
    (result,) = study.run(text + "session = 'pre'")
    values = study.read(result, "values").assign(score=SCORE)
    assert_allclose(values.signal, OTHER, 1e-5)
    expected = smf.ols("value ~ signal * score", values).fit().tvalues.iloc[-1]
    assert_allclose(study.read(result, "regions").t, expected)
    change = study.read(*study.run(text + "change = ['pre', 'post']"), "regions").iloc[0]
    assert change.lower < -0.7 and -1.3 < change.upper < 0


def test_a_planted_mediation_is_found(study):
    study.table(bdi=SCORE)
    rate = SCORE + OTHER
    study.add(noise(40) + planted(2 * rate))
    parameters = pd.DataFrame({"participant_id": identifiers(40), "rate": rate})[::-1]
    text = SPHERE + "formula = 'bdi'\nmethod = 'mediation'\nmediator = 'rate'\nbootstraps = 500"
    row = study.read(*study.run(text, parameters), "regions").iloc[0]
    assert 0 < row.lower < 2 < row.upper
    assert abs(row.direct) < 0.3


def test_a_correlation_in_clusters_chosen_by_the_same_people_is_descriptive(study):
    study.table(pre=OTHER, post=OTHER + SCORE)
    study.add(noise(40) + planted(2 + SCORE))
    text = "regions.found.clusters = 'mean'\n[group.region_tests.a]\nmethod = 'bend'\n"
    row = study.read(study.run(text + "formula = 'residual(post, pre)'")[1], "regions").iloc[0]
    assert row.descriptive
    assert row.effect > 0.8


def test_a_mask_on_a_finer_grid_selects_the_same_place(study):
    study.add(noise(8) / 100 + BLOB)
    fine = nib.affines.from_matvec(np.eye(3), AFFINE[:3, 3] - 1)
    nib.Nifti1Image(np.kron(BLOB, np.ones((3, 3, 3))), fine).to_filename(study.root / "m.nii")
    row = study.read(*study.run("tests = {}\nregions.m.mask = 'm.nii'"), "regions").iloc[0]
    assert (row.n_voxels, row.effect) == (125, pytest.approx(1, abs=0.01))


def test_bend_correlation_equals_pingouin():
    x = np.array([1.2, 0.4, 2.9, 1.8, -0.3, 2.2, 0.1, -1.1, 0.9, -0.6, 1.4, -1.9])
    result = bend_correlation(x, np.array([3, 1, 9, 4, 2, 30, 2.5, 0, 5, 1.5, 3.5, -2]))
    assert_allclose([result["effect"], result["p"]], [0.903247, 5.6654e-5], 1e-4)


@pytest.mark.parametrize(
    ("term", "way"), [("ill", "flip"), ("ill:age", "flip"), ("age", "flip"), ("arm", "shuffle")]
)
def test_people_keep_their_own_variances_unless_groups_are_of_one_size(study, term, way):
    study.table(ill=["yes"] * 4 + ["no"] * 8, age=SCORE[:12], arm=["a", "b"] * 6)
    study.add(noise(12))
    (summary,) = study.run(f"tests.a = {{formula = 'ill * age + arm', term = '{term}'}}")
    assert summary["method"]["rearrangement"] == way
