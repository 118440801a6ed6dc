from collections import namedtuple
from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import cmdp
from cmdp import plot_policy


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_lines_are_means_and_bands_are_confidence_intervals():
    results = cmdp.simulate(cmdp.envs.two_constraint_link(), cmdp.UCRLCMDP(), 500, runs=5)
    axes = cmdp.plot_regret({"one": results}).axes
    assert [axis.get_ylabel() for axis in axes] == [
        "reward regret",
        "cost 0 regret",
        "cost 1 regret",
    ]
    assert axes[2].lines[1].get_ydata() == approx(results.cost_regret[..., 1].mean(axis=0))
    corners = axes[0].collections[0].get_paths()[0].vertices
    edge = corners[corners[:, 0] == 500, 1]
    expected = stats.ttest_1samp(results.reward_regret[:, -1], 0).confidence_interval()
    assert (edge.min(), edge.max()) == approx(tuple(expected))


def test_labels_stay_text_and_lines_can_be_told_apart():
    results = cmdp.simulate(cmdp.envs.riverswim(), cmdp.UCRL2(), 100)
    labels = ["_first", r"$\broken{$ costs $5", "<b>"]
    figure = cmdp.plot_regret(dict.fromkeys(labels, results), per_step=True)
    figure.savefig(BytesIO())
    assert [text.get_text() for text in figure.legends[0].get_texts()] == labels
    assert len({line.get_linestyle() for line in figure.axes[0].lines[1:]}) == 3


def test_an_unlimited_cost_has_no_panel():
    results = cmdp.simulate(cmdp.envs.wireless(budget=np.inf), cmdp.UCRL2(), 100, runs=2)
    assert len(cmdp.plot_regret(results).axes) == 1


def test_log_log_shows_the_slope_and_says_when_there_is_nothing_to_show():
    idle = cmdp.simulate(cmdp.envs.wireless(), cmdp.FixedPolicy([0] * 7), 10_000, runs=2)
    reward, cost = cmdp.plot_regret(idle, loglog=True).axes
    assert (cost.get_xscale(), cost.get_yscale()) == ("log", "log")
    t, regret = cost.lines[0].get_xydata()[-50:].T
    assert np.polyfit(np.log(t), np.log(regret), 1)[0] == approx(1, abs=0.05)
    assert [text.get_text() for text in reward.texts] == ["never above zero"]
    cost.figure.savefig(BytesIO())


def test_the_peak_on_the_user_s_own_axes():
    model = cmdp.envs.wireless()
    results = cmdp.simulate(model, cmdp.FixedPolicy(cmdp.solve(model).policy), 5000, runs=3)
    figure, (left, right) = plt.subplots(1, 2)
    assert cmdp.plot_regret(results, peak=True, ax=[None, right]) is figure
    peaks = right.lines[1].get_ydata()
    assert peaks[-1] == approx(results.peak_violation.mean()) and (np.diff(peaks) >= 0).all()
    assert not left.lines and len(plt.get_fignums()) == 1
    cmdp.plot_regret(results, ax=left)
    assert left.get_ylabel() == "reward regret"
    with pytest.raises(ValueError, match="ax must hold 2 axes"):
        cmdp.plot_regret(results, ax=[left])


def test_a_second_call_adds_to_the_axes_and_their_legend():
    first, second = (
        cmdp.simulate(cmdp.envs.riverswim(), cmdp.UCRL2(), 100, seed=k) for k in (0, 1)
    )
    axis = plt.subplots()[1]
    cmdp.plot_regret({"first": first}, ax=axis)
    cmdp.plot_regret({"second": second}, ax=axis)
    for legend in axis.get_legend(), axis.legend():
        assert [text.get_text() for text in legend.get_texts()] == ["first", "second"]
        assert [line.get_linestyle() for line in legend.get_lines()] == ["-", "--"]
    with pytest.raises(TypeError, match="label them"):
        cmdp.plot_regret(first, second)


Store = namedtuple("Store", "charge price")


def trade(store, deal, draw):
    bought = {"buy $1": 1, r"$\hold{$": 0, "sell": -1}[deal]
    if not 0 <= store.charge + bought <= 3:
        return None
    following = Store(store.charge + bought, (1, 5)[draw("dear", 0.5)])
    return following, -bought * store.price, {r"wear and tear on the $\cells{$": abs(bought)}


BATTERY = cmdp.CMDP.from_simulator(
    trade, Store(0, 1), ["buy $1", r"$\hold{$", "sell"], {r"wear and tear on the $\cells{$": 0.6}
)


def fits(figure):
    figure.canvas.draw()
    drawn = figure.get_tightbbox()
    return (drawn.min >= 0).all() and (drawn.max <= figure.get_size_inches()).all()


def test_long_labels_are_not_clipped():
    results = cmdp.simulate(BATTERY, cmdp.FixedPolicy(BATTERY.uniform_policy), 100, runs=2)
    labelled = {
        f"a learner with a very long name and many settings, number {k}": results for k in "12345"
    }
    with plt.style.context("cmdp.book"):
        figure = cmdp.plot_regret(labelled, per_step=True, peak=True)
        assert fits(figure) and "cells" in figure.axes[1].get_ylabel()
        upper, lower = (axis.yaxis.label.get_window_extent() for axis in figure.axes)
        assert not upper.overlaps(lower)


def test_the_frontier_is_drawn_by_its_corners_in_the_user_s_terms():
    curve = cmdp.frontier(BATTERY)
    figure = cmdp.plot_frontier(curve, label="new")
    (axis,) = figure.axes
    assert approx(np.array([curve.budgets, curve.rewards])) == axis.lines[0].get_xydata().T
    assert axis.get_xlabel() == r"wear and tear on the $\cells{$ per step, at most" and fits(figure)
    assert cmdp.plot_frontier(curve, axis, label="old") is figure
    assert [text.get_text() for text in axis.legend().get_texts()] == ["new", "old"]


def test_a_policy_of_one_variable_is_a_line():
    plan = cmdp.solve(cmdp.envs.two_constraint_link().replace(states=range(60, -1, -10)))
    axis = plot_policy(plan).axes[0]
    x, actions = axis.lines[0].get_data()
    assert list(x) == list(range(0, 70, 10)) and list(actions) == list(plan.policy.argmax(1)[::-1])
    mixed = plan.policy[(plan.policy > 1e-6) & (plan.policy < 1 - 1e-6)]
    assert [float(text.get_text()) for text in axis.texts] == approx(mixed, abs=0.005)


def test_a_policy_of_two_variables_is_a_heat_map():
    plan = cmdp.solve(BATTERY)
    figure = plot_policy(plan)
    axis, bar = figure.axes
    for (charge, price), row in zip(BATTERY.states, plan.policy, strict=True):
        assert axis.images[0].get_array()[int(price == 5), charge] == row.argmax()
    assert (axis.get_xlabel(), axis.get_ylabel()) == ("charge", "price") and fits(figure)
    assert tuple(text.get_text() for text in bar.get_yticklabels()) == BATTERY.actions


@pytest.mark.parametrize("states", [[*"abcdef", r"$\g{$"], [(s, s, s) for s in range(6)] + [None]])
def test_any_other_policy_is_a_chart(states):
    plan = cmdp.solve(cmdp.envs.wireless().replace(states=states))
    figure = plot_policy(plan)
    assert figure.axes[0].images[0].get_array().data == approx(plan.policy) and fits(figure)
    assert figure.axes[0].get_yticklabels()[-1].get_text() == str(states[-1])


def test_a_plan_from_a_log_is_drawn():
    task = cmdp.Task(rewards=[[0, 1]] * 2, costs=[[0, 1]] * 2, budgets=0.25)
    plan = cmdp.plan_from_log(task, ([0, 0, 1, 1] * 50, [0, 1, 0, 1] * 50, [0, 1, 1, 0] * 50))
    assert list(plot_policy(plan).axes[0].lines[0].get_ydata()) == list(plan.policy.argmax(axis=1))
    with pytest.raises(TypeError, match="solve or plan_from_log"):
        plot_policy(plan.policy)


def test_a_state_where_the_plan_spends_no_time_is_pale():
    plan = cmdp.solve(cmdp.CMDP(np.eye(3)[[[0, 1], [1, 0], [0, 0]]], [[0, 1], [0, 1], [0, 0]]))
    assert np.isnan(plot_policy(plan).axes[0].lines[1].get_ydata()).tolist() == [False, False, True]
