import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scikit_posthocs import posthoc_nemenyi_friedman
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests

from neuroevo_experiments import compare
from neuroevo_experiments._cli import main
from neuroevo_experiments._statistics.adjustments import adjusted, rom_constants
from neuroevo_experiments._statistics.contest import Contest, metric_of
from neuroevo_experiments._statistics.pairs import a12, signed_rank_p
from neuroevo_experiments._statistics.ranks import permutation_tests
from neuroevo_experiments._statistics.verdict import judge


def judged(runs, control, metric):
    return judge(Contest(runs, metric_of(metric)), control)


def test_adjustments_match_published_values():
    found = adjusted(p := [0.08958006, 0.10904686, 0.07133929, 0.7090122])  # scmamp's example
    assert found["finner"] == pytest.approx([0.2562478] * 3 + [0.7090122], 1e-5)
    assert found["holland"] == pytest.approx([0.2562478] * 3 + [0.7090122], 1e-5)
    assert found["li"] == pytest.approx([0.2353852, 0.2725935, 0.196892, 0.7090122], 1e-5)
    assert found["holm"] == pytest.approx(multipletests(p, method="holm")[1])
    assert found["rom"] == pytest.approx([2 * 0.10904686] * 3 + [0.7090122])
    assert rom_constants(10, 0.05)[2::7] == pytest.approx([0.0169, 0.00511], 2e-3)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_adjusted_values_keep_their_order_and_the_methods_theirs(p):
    found = adjusted(p)
    for values in found.values():
        assert np.all(np.diff(values[np.argsort(p)]) >= -1e-12)
    chain = [p, *(found[x] for x in ("rom", "hochberg", "holm", "bonferroni")), np.ones(len(p))]
    assert np.all(np.diff(chain, axis=0) >= -1e-12)


@pytest.mark.parametrize(
    ("file", "control", "path"),
    [
        ("garcia2010.csv", "PDFC", ["garcia2010_aligned_exact", "values"]),
        ("garcia2010.csv", "PDFC", ["garcia2010_friedman_full", "values"]),
        ("gilt_table3.csv", "BP", ["gilt_table3", "values", "aligned"]),
    ],
)
def test_compare_gives_the_reference_results(shared_data, capsys, file, control, path):
    expected = json.loads((shared_data / "statistics/expected.json").read_text())
    for key in path:
        expected = expected[key]
    table = str(shared_data / "statistics" / file)
    assert main(["compare", table, "--control", control, "--json", "--se", "standard"]) == 0
    found = json.loads(capsys.readouterr().out)
    test, posthoc = (
        ("friedman", "friedman_posthoc")
        if "friedman" in path[0]
        else ("aligned_friedman", "posthoc")
    )
    assert found[test] == pytest.approx({key: expected[key] for key in ("statistic", "p")})
    for key, values in pd.DataFrame(found[posthoc]).T.items():
        assert values.tolist() == pytest.approx(expected["posthoc_p" if key == "p" else key])


def test_friedman_and_the_critical_difference_match_the_libraries():
    table = pd.DataFrame(
        np.random.default_rng(0).normal(np.arange(5) / 2, size=(15, 5)), columns=list("abcde")
    )
    found = compare(table, "a")
    assert found.tests.loc["friedman"].tolist() == pytest.approx(
        stats.friedmanchisquare(*table.T.to_numpy())
    )
    gaps = np.abs(np.subtract.outer(*[found.ranks["friedman"].to_numpy()] * 2))
    assert ((gaps > found.critical_difference) == (posthoc_nemenyi_friedman(table) < 0.05)).all(
        axis=None
    )
    pd.testing.assert_frame_equal(compare(-table, "a", lower_is_better=True).posthoc, found.posthoc)


def test_ties_survive_alignment_and_equal_methods_do_not_differ():
    shifted = pd.DataFrame({"a": [0.1, 0.2, 0.7, 1.1], "b": [0.3, 0.4, 0.5, 0.9]})
    assert compare(shifted, "a").ranks["aligned"].tolist() == [4.5, 4.5]
    found = compare(shifted.assign(b=shifted["a"]), "a")
    assert set(found.tests["p"]) == set(found.posthoc["holm"]) == {1}


@pytest.mark.parametrize("size", [7, 10, 12])
def test_paired_tests_match_scipy_and_a_count(size):
    x, y = np.random.default_rng(size).integers(0, 9, (2, size)).astype(float)
    every_sign = stats.PermutationMethod(n_resamples=np.inf)
    expected = stats.wilcoxon((x - y)[x != y], method=every_sign).pvalue
    assert signed_rank_p(x / 10, y / 10)[0] == pytest.approx(expected)
    assert a12(x, y) == pytest.approx(np.mean([(a > b) + (a == b) / 2 for a in x for b in y]))


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=16))
def test_wilcoxons_p_is_a_count_over_all_signs_whatever_the_ties(differences):
    kept = np.array([x for x in differences if x], dtype=float)
    ranks = stats.rankdata(np.abs(kept))
    signs = 1 - 2 * (np.arange(2 ** len(kept))[:, None] >> np.arange(len(kept)) & 1)
    expected = np.mean(np.abs(signs @ ranks) >= abs(np.sign(kept) @ ranks))
    assert signed_rank_p(np.array(differences) + 9.0, np.array(9.0))[0] == pytest.approx(expected)


@pytest.mark.parametrize(("wins", "losses"), [(12, 4), (20, 10), (170, 130)])
def test_with_differences_of_one_size_wilcoxons_test_is_the_sign_test(wins, losses):
    rival = np.r_[np.full(wins, 0.3), np.full(losses, 0.1)]
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert signed_rank_p(rival, np.full(len(rival), 0.2)) == (pytest.approx(expected), 1)


def test_without_ties_wilcoxons_p_is_scipys_exact_one():
    differences = np.random.default_rng(0).normal(0.3, size=40)
    expected = stats.wilcoxon(differences, method="exact").pvalue
    assert signed_rank_p(differences, np.zeros(40))[0] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_the_rank_tests_permutation_p_is_a_count_over_all_orders(seed):
    table = np.random.default_rng(seed).integers(0, 4, (4, 3)) + np.array([0.0, 1, 1])

    def statistics(rows):
        aligned = stats.rankdata(3 * rows - rows.sum(axis=1, keepdims=True)).reshape(rows.shape)
        return [np.var(x.sum(axis=0)) for x in (stats.rankdata(rows, axis=1), aligned)]

    orders = itertools.product(*map(itertools.permutations, table))
    found = np.array([statistics(np.array(rows)) for rows in orders])
    expected = np.mean(found >= np.array(statistics(table)) - 1e-9, axis=0)
    tests = permutation_tests(pd.DataFrame(table)).loc[["friedman", "aligned_friedman"]]
    assert tests.to_numpy().tolist() == [[pytest.approx(p), True] for p in expected]


def test_a_large_tables_permutation_p_is_near_friedmans():
    table = np.random.default_rng(0).normal(np.arange(9) / 10, size=(30, 9))
    p, is_exact = permutation_tests(pd.DataFrame(table)).loc["friedman"]
    assert (p, is_exact) == (pytest.approx(stats.friedmanchisquare(*table.T)[1], abs=0.02), False)


def noise(rng, tasks, strategies, seeds):
    index = pd.MultiIndex.from_product(
        [list(map(str, range(tasks))), list("abcd"[:strategies]), range(seeds)],
        names=["task", "strategy", "seed"],
    )
    return pd.DataFrame({"test_score": rng.normal(size=len(index))}, index).reset_index()


@pytest.mark.parametrize("shape", [(1, 3, 12), (8, 2, 11)])
@pytest.mark.slow
def test_the_verdict_rarely_finds_a_difference_in_noise(shape):
    rng = np.random.default_rng(0)
    claims = [
        (judged(noise(rng, *shape), "a", "test_score").tests["finding"] != "").any()
        for _ in range(120)
    ]
    assert stats.binomtest(sum(claims), 120, 0.05, alternative="greater").pvalue > 0.05


def test_the_verdict_finds_a_real_difference_and_says_when_seeds_are_too_few():
    runs = noise(np.random.default_rng(0), 2, 3, 12)
    runs.loc[(runs["strategy"] == "b") & (runs["task"] == "1"), "test_score"] += 5
    assert judged(runs, "a", "test_score").sentences[0] == "By test score, b is better than a on 1."
    assert (
        "b is worse" in judged(runs.assign(weights=runs["test_score"]), "a", "weights").sentences[0]
    )
    assert "too few seeds" in judged(runs[runs["seed"] < 5], "a", "test_score").sentences[0]


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("task,a,b\nx,1,2\ny,2,3\n", 0, "at least 4 tasks"),
        ("task,a,b\nw,1,2\nx,1,\ny,2,3\nz,1,2\n", 2, "'b' has no result in row 2"),
        (",a,b\n0,1,2\n1,1,3\n2,2,3\n3,1,2\n", 0, "4 tasks of a, b;"),
        ("task,A1,b\nw,1,2\n", 2, "Unknown control 'a'"),
    ],
)
def test_compare_explains_what_it_cannot_test(tmp_path, capsys, text, status, words):
    (tmp_path / "t.csv").write_text(text)
    assert main(["compare", str(tmp_path / "t.csv"), "--control", "a"]) == status
    assert words in "".join(capsys.readouterr())


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(10, 2, 0), (4, 2, 0), (12, 4, 4)])
def test_compare_with_no_flags_rarely_finds_a_difference_in_noise(shape):
    script = Path(__file__).parents[2] / "experiments/benchmarks/false_findings.py"
    share = runpy.run_path(script)["share_found"](*shape, 150, np.random.default_rng(0))
    assert stats.binomtest(round(150 * share), 150, 0.05, alternative="greater").pvalue > 0.005


def test_by_default_the_post_hoc_z_has_unit_variance_over_all_swaps_within_rows():
    table = np.random.default_rng(0).normal(size=(5, 2)) * [[1], [1], [10], [100], [1000]]
    swaps = itertools.product(*map(itertools.permutations, table))
    zs = [compare(list(rows), 0).posthoc["z"]["1"] for rows in swaps]
    assert np.mean(np.square(zs)) == pytest.approx(1)


@pytest.mark.parametrize(("tasks", "findings"), [(4, {}), (5, {}), (7, {"b": "better"})])
def test_winning_every_task_is_a_finding_only_where_chance_rarely_does_that(
    tmp_path, capsys, tasks, findings
):
    rows = "".join(f"t{k},{k},{k + 1}\n" for k in range(tasks))
    (tmp_path / "t.csv").write_text(f"task,a,b\n{rows}")
    assert main(["compare", str(tmp_path / "t.csv"), "--control", "a", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["findings"] == findings
    assert found["friedman"]["permutation_p"] == 2 / 2**tasks


@pytest.mark.parametrize(
    ("column", "lead", "is_found"), [("seed", 1, True), ("fold", 1, False), ("fold", 1.1, True)]
)
def test_folds_need_a_larger_lead_than_seeds(tmp_path, capsys, column, lead, is_found):
    """With an SD of 1, the corrected t passes 2.262 at a lead of 2.262 √(1/10 + 1/9) = 1.04."""
    table = pd.DataFrame({"a": 0.0, "b": lead + stats.zscore(np.arange(10.0), ddof=1)})
    table.to_csv(tmp_path / "t.csv", index_label=column)
    assert main(["compare", str(tmp_path / "t.csv"), "--control", "a"]) == 0
    assert capsys.readouterr().out.endswith("b is better than a.\n") == is_found


def test_iman_davenport_is_the_analysis_of_variance_of_the_ranks():
    table = pd.DataFrame(
        np.random.default_rng(0).normal(np.arange(4) / 3, size=(9, 4)), columns=list("abcd")
    )
    ranks = table.rank(axis=1).reset_index().melt("index")
    expected = AnovaRM(ranks, "value", "index", within=["variable"]).fit().anova_table.iloc[0]
    found = compare(table, "a").tests.loc["iman_davenport"]
    assert found.tolist() == pytest.approx([expected["F Value"], expected["Pr > F"]])
    unanimous = compare(table + 100 * np.arange(4), "a").tests.loc["iman_davenport"]
    assert unanimous.tolist() == [np.inf, 0]


def test_the_published_figures_of_garcia_and_others_follow_from_their_mean_ranks():
    """García, Fernández, Luengo and Herrera (2010). Any 24 rows with these mean ranks will do."""
    rows = [[1, 2, 3, 4], [1, 3, 2, 4]] * 8 + [[4, 2, 3, 1], [4, 3, 2, 1]] * 2
    rows += [[2.5, 2.5, 4, 1], [1, 2, 3.5, 3.5], [3, 2, 1, 4], [4, 3, 1, 2]]
    found = compare(pd.DataFrame(rows, columns=list("abcd")), "a", lower_is_better=True)
    assert found.ranks["friedman"].tolist() == pytest.approx([1.7708, 2.4792, 2.4792, 3.2708], 1e-4)
    assert found.tests.loc["friedman"].tolist() == pytest.approx([16.225, 0.001019673], 1e-4)
    assert found.tests.loc["iman_davenport"].tolist() == pytest.approx([6.691, 0.000497], 1e-4)
    published = {
        "p": [0.05735, 0.05735, 5.69941e-05],
        "bonferroni": [0.17204, 0.17204, 0.000170982],
        "holm": [0.11469, 0.11469, 0.000170982],
        "hochberg": [0.05735, 0.05735, 0.000170982],
        "holland": [0.11141, 0.11141, 0.000170973],
        "finner": [0.08477, 0.08477, 0.000170982],
        "li": [0.05735, 0.05735, 6.04577e-05],
    }
    for procedure, values in published.items():
        assert found.friedman_posthoc[procedure].tolist() == pytest.approx(values, 1e-4)


def test_aligned_ranks_match_a_case_worked_by_hand():
    """The rows' means are 0, and the ranks are (1, 8), (2, 7), (6, 3) and (4, 5).

    With column sums of 13 and 23, and row sums of 9, T = (13² + 23² - 648) / (204 - 162).
    """
    table = pd.DataFrame({"a": [-4, -3, 2, -1], "b": [4, 3, -2, 1]}).add([0, 10, 20, 30], axis=0)
    found = compare(table, "a", lower_is_better=True, se="standard")
    assert found.tests.loc["aligned_friedman", "statistic"] == pytest.approx(50 / 42)
    assert found.posthoc.loc["b", "z"] == pytest.approx((13 - 23) / 4 / np.sqrt(3))
