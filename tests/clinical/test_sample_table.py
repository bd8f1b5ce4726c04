import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind
from statsmodels.stats.oneway import anova_oneway

from bids_app.clinical.sample_table import compare_groups


def compared(groups, **columns):
    return compare_groups(pd.Series(groups), pd.DataFrame(columns).astype("str"))


def test_means_are_compared_by_welchs_test():
    x = np.random.default_rng(0).normal(np.repeat([0, 1, 2], 10), np.repeat([1, 2, 3], 10))
    groups = np.repeat(["a", "b", "c"], [7, 10, 13])
    assert compared(groups, x=x)["p"][0] == pytest.approx(anova_oneway(x, groups).pvalue)
    two = compared(groups[:17], x=x)
    assert two["p"][0] == pytest.approx(ttest_ind(x[:7], x[7:17], equal_var=False).pvalue)
    assert two.loc[0, ["n", "mean", "sd"]].tolist() == pytest.approx(
        [7, x[:7].mean(), x[:7].std(ddof=1)]
    )


def test_counts_are_compared_by_fishers_test():
    table = compared(list("mmmmtttt"), said=list("11101000"), other=list("aaaabbcc"))
    tea = table[table["variable"] == "said"].set_index(["level", "group"])
    assert tea.loc[("1", "m"), ["count", "n", "p"]].tolist() == pytest.approx([3, 4, 34 / 70])
    assert table["p"].iloc[-1] == pytest.approx(2 / 70, abs=0.007)


def test_names_and_empty_columns_are_not_described():
    table = compared(list("ab" * 5), name=list("qwertyuiop"), empty=[None] * 10)
    assert table.empty
