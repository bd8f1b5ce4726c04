import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from bids_app.glm.statistics import t_to_z


@pytest.mark.parametrize("df", [1, 5, 36, 280, 2400, 20000])
@pytest.mark.parametrize("t", [0.1, 3.1, 9, 36, 40, 60, 300, 1e8])
def test_z_has_the_tail_probability_of_t(t, df):
    with mpmath.workdps(50):
        x = mpmath.mpf(df) / (df + mpmath.mpf(t) ** 2)
        log_tail = float(mpmath.log(mpmath.betainc(df / 2, 0.5, 0, x, regularized=True) / 2))
    assert_allclose(special.log_ndtr(-t_to_z(t, df)), log_tail, rtol=1e-9)


def test_the_two_tails_mirror_each_other():
    t = np.array([0, 0.5, 12, 500, np.inf, np.nan])
    assert_allclose(t_to_z(-t, 300), -t_to_z(t, 300))
    assert t_to_z(t, 300)[[0, 4]].tolist() == [0, np.inf]
    assert np.isnan(t_to_z(t, 300)[5])
