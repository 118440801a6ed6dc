"""Step functions become exact tables, or an error that names the state and action."""

import itertools
import pickle
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cmdp
from cmdp._inputs import simulator

tabulate = cmdp.CMDP.from_simulator


def link(buffer, arrivals=(0.65, 0.2, 0.1, 0.05), channel=0.9):
    def step(queue, send, draw):
        arrived = draw("arrivals", arrivals)
        delivered = send and draw("channel", channel)
        return min(max(queue + arrived - delivered, 0), buffer), -send, {"queue": queue}

    return tabulate(step, 0, [0, 1], {"queue": 3})


def test_the_link_equals_its_tables_built_by_hand():
    buffer = 40
    expected = np.zeros((buffer + 1, 2, buffer + 1))
    for queue, (arrived, p) in itertools.product(range(41), enumerate([0.65, 0.2, 0.1, 0.05])):
        expected[queue, 0, min(queue + arrived, buffer)] += p
        expected[queue, 1, min(queue + arrived, buffer)] += 0.1 * p
        expected[queue, 1, np.clip(queue + arrived - 1, 0, buffer)] += 0.9 * p
    tables = link(buffer)
    assert tables.states == tuple(range(buffer + 1))
    assert abs(tables.kernel.toarray().reshape(expected.shape) - expected).max() < 1e-15
    assert (tables.rewards == [0, -1]).all()
    assert (np.arange(buffer + 1) == tables.costs[0].T).all()
    assert not tables.structure.noisy


def test_one_die_rolled_many_times_is_binomial():
    def step(alive, action, draw):
        left = sum(draw("survives", 0.3) for _ in range(alive))
        return left or 7, left**2

    tables = tabulate(step, 7, ["wait"], None)
    law = stats.binom(7, 0.3)
    assert tables.kernel.toarray()[6, :6] == pytest.approx(law.pmf(range(1, 7)), abs=1e-14)
    assert tables.rewards[6, 0] == pytest.approx(law.moment(2), abs=1e-13)
    assert tables.structure.noisy


@pytest.mark.parametrize("seed", range(10))
def test_random_programs_equal_a_sum_over_all_rolls(seed):
    rng = np.random.default_rng(seed)
    laws = rng.dirichlet(np.ones(3), 3)
    which = rng.integers(3, size=(6, 2, 4))
    ends = rng.integers(6, size=(6, 2, 3, 3))
    pay = rng.integers(-2, 2, size=(2, 6, 2, 3, 3))

    def step(state, action, draw):
        die = which[state, action, 3]
        first = draw(die, laws[die])
        die = which[state, action, first]
        second = first and draw(die, laws[die])
        place = state, action, first, second
        return ends[place], pay[0][place], {"cost": pay[1][place]}

    tables = tabulate(step, 0, range(2), {"cost": 0})
    for (s, state), a in itertools.product(enumerate(tables.states), range(2)):
        row, means = np.zeros(6), np.zeros(2)
        for first, second in itertools.product(range(3), repeat=2):
            chance = laws[which[state, a, 3], first] * laws[which[state, a, first], second]
            row[ends[state, a, first, first and second]] += chance
            means += chance * pay[:, state, a, first, first and second]
        assert tables.kernel.toarray()[2 * s + a] == pytest.approx(row[[*tables.states]], abs=1e-14)
        assert [tables.rewards[s, a], tables.costs[0, s, a]] == pytest.approx(means, abs=1e-14)


def test_the_structure_is_the_same_whatever_the_odds():
    other = link(5, arrivals=(0.1, 0.2, 0.3, 0.4), channel=0.01)
    assert pickle.dumps(link(5).structure) == pickle.dumps(other.structure)


def test_a_face_of_probability_zero_is_never_followed():
    def step(age, action, draw):
        return 0 if draw(("failure", age), age / 4) else age + 1, 1 / (5 - age)

    tables = tabulate(step, 0, [0], {})
    assert tables.states == (0, 1, 2, 3, 4)
    assert (tables.chances > 0).all()


def test_labels_are_sorted_if_they_can_be_and_actions_may_be_missing():
    def step(state, action, draw):
        return None if action == state else (action, 1, {"b": 2, "a": 3})

    tables = tabulate(step, "z", ["y", "z", "x"], {"a": 1, "b": 1})
    assert (tables.states, tables.actions, tables.start) == (("x", "y", "z"), ("y", "z", "x"), 2)
    assert tables.allowed.tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 1]]
    assert tables.costs[:, 0, 0].tolist() == [3, 2]
    assert tabulate(step, "z", [None, 1], {"a": 1, "b": 1}).states == ("z", None, 1)


def test_numpy_labels_become_plain_ones():
    tables = tabulate(lambda s, a, draw: ((a, a), 0), (0, 0), np.arange(2), None)
    assert repr((tables.states, tables.actions)) == "(((0, 0), (1, 1)), (0, 1))"


def test_an_observation_finds_its_outcome():
    def step(state, action, draw):
        sold = draw("demand", [0.2, 0.3, 0.5])
        return sold > 0, 10 * sold, {"wear": 0.001 * draw("worn", 0.5)}

    structure = tabulate(step, False, [0], {"wear": 1}).structure
    rng = np.random.default_rng(0)
    for o, (pair, successor) in enumerate(zip(structure.pairs, structure.successors, strict=True)):
        measured = structure.signals[o] + rng.uniform(-1, 1, 2) * [4, 0.0004]
        assert structure.outcome(pair, successor, structure.signals[o]) == o
        assert structure.outcome(pair, successor, list(measured)) == o
    assert link(6).structure.outcome(0, 4, [0, 0]) is None


def at_three(misbehave):
    """A counter that behaves until state 3, action "go"."""

    def step(state, action, draw):
        if (state, action) == (3, "go"):
            return misbehave(draw)
        return min(state + draw("up", 0.5), 3), 0, {"c": 0}

    return step


def until_heads(draw):
    while not draw("coin", 0.5):
        pass
    return 0, 0, {"c": 0}


HIDDEN = random.Random(0)
CALLS = itertools.count()
FAULTS = [
    (lambda draw: (0, HIDDEN.random(), {"c": 0}), "not deterministic"),
    (lambda draw: (HIDDEN.random() < 0.02, 0, {"c": 0}), "not deterministic"),
    (lambda draw: (0, -1 - (HIDDEN.random() < 0.1), {"c": 0}), "not deterministic"),
    (lambda draw: (next(CALLS) + 9, 0, {"c": 0}), "not deterministic"),
    (lambda draw: (object(), 0, {"c": 0}), "not deterministic"),
    (lambda draw: (draw(next(CALLS), 0.5), 0, {"c": 0}), "not deterministic"),
    (lambda draw: (draw("up", 0.6), 0, {"c": 0}), "'up' has two laws: 0.6 here, and 0.5 at"),
    (lambda draw: (draw("up", [0.5, 0.5, 0]), 0, {"c": 0}), "two laws"),
    (lambda draw: (0, 0, {"d": 0}), r"costs \['d'\], but the budgets name \['c'\]"),
    (lambda draw: (0, 0, {"c": 0, "d": 0}), "budgets name"),
    (lambda draw: (0, 0), "budgets name"),
    (until_heads, "draws have no end"),
    (lambda draw: (min(draw(i, 0.5) for i in range(30)), 0, {"c": 0}), "in over 1,000 ways"),
    (lambda draw: draw("d", 1.5), "law of die 'd'"),
    (lambda draw: draw("d", [0.5, 0.4]), "sum is 0.9"),
    (lambda draw: draw("d", [1.5, -0.5]), "law of die"),
    (lambda draw: draw("d", [np.nan, 1]), "law of die"),
    (lambda draw: draw("d", []), "law of die"),
    (lambda draw: draw("d", None), "law of die"),
    (lambda draw: draw("d", "0.5"), "law of die"),
    (lambda draw: draw("d", {0: 0.5, 1: 0.5}), "law of die"),
    (lambda draw: draw("d", np.eye(2) / 2), "law of die"),
    (lambda draw: draw(["d"], 0.5), "unhashable"),
    (lambda draw: ([0], 0, {"c": 0}), "must be hashable"),
    (lambda draw: ((1, float("nan")), 0, {"c": 0}), "NaN"),
    (lambda draw: (0, np.nan, {"c": 0}), "finite numbers"),
    (lambda draw: (0, 0, {"c": np.inf}), "finite numbers"),
    (lambda draw: (0, "1", {"c": 0}), "finite numbers"),
    (lambda draw: (0, 0, [0]), "must return"),
    (lambda draw: (0, 0, False, False, {}), "must return"),
    (lambda draw: 0, "must return"),
    (lambda draw: (0, 0, {"c": 0}) if draw("up", 0.5) else None, "None for some draws"),
    (lambda draw: 1 / draw("up", 0.5), r"ZeroDivisionError.* after the draws \[\('up', 0\)\]"),
]


@pytest.mark.parametrize(("misbehave", "message"), FAULTS)
def test_a_fault_is_named_with_its_state_and_action(misbehave, message, monkeypatch):
    monkeypatch.setattr(simulator, "MAX_PATHS_OF_A_PAIR", 1000)
    with pytest.raises(ValueError, match=f"step at state 3, action 'go': .*{message}"):
        tabulate(at_three(misbehave), 0, ["stay", "go"], {"c": 1})


@pytest.mark.parametrize(
    ("start", "grow"),
    [(0, lambda s: s + 1), (1, lambda s: 3 * s), ((), lambda s: (*s, 0)), ((), lambda s: (s,))],
)
def test_endless_states_are_refused_after_few_calls(start, grow):
    calls = itertools.count()

    def step(state, action, draw):
        next(calls)
        return grow(state) if draw("many", [0.05] * 20) == 7 else state, 0

    with pytest.raises(ValueError, match=r"step at state .*, action 0: .* no end"):
        tabulate(step, start, [0, 1], None)
    assert next(calls) < 1.1 * simulator.MAX_STATES


def test_a_dead_end_is_named():
    with pytest.raises(ValueError, match=r"state 'end'.* returns None for every action"):
        tabulate(lambda s, a, draw: None if s == "end" else ("end", 0), "start", [0], None)


@pytest.mark.parametrize(
    "change", [{"start": [0]}, {"budgets": 3}, {"actions": "ab"}, {"actions": [0, 0]}]
)
def test_a_wrong_argument_is_named(change):
    arguments = {"step": lambda s, a, draw: (0, 0), "start": 0, "actions": [0], "budgets": {}}
    with pytest.raises(ValueError, match=f"^{next(iter(change))} must"):
        tabulate(**arguments | change)


def test_a_step_that_is_no_function():
    with pytest.raises(ValueError, match=r"^step at .*not callable"):
        tabulate(3, 0, [0])


def test_large_whole_floats_are_exact():
    assert tabulate(lambda s, a, draw: (1e13 + a, 0), 1e13, [0, 1]).n_states == 2


def test_a_law_that_is_a_series_is_read_by_its_labels():
    def mean(law):
        return cmdp.CMDP.from_simulator(lambda s, a, draw: (0, draw("x", law)), 0, [0], {}).rewards

    assert mean(pd.Series([1, 1, 1, 0]).value_counts(normalize=True)) == 0.75
    with pytest.raises(ValueError, match=r"has the labels \[2, 5\]"):
        mean(pd.Series([2, 2, 5]).value_counts(normalize=True))


@dataclass(frozen=True)
class Tank:
    level: float


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [(float, float), (lambda x: ("on", x), lambda s: s[1]), (Tank, lambda s: s.level)],
)
def test_states_that_differ_by_rounding_are_refused(pack, unpack):
    def model(tidy):
        def step(state, action, draw):
            return pack(tidy(min(max(unpack(state) + action, 0), 1))), 0

        return tabulate(step, pack(0.0), [-0.1, 0.1])

    with pytest.raises(ValueError, match=r"both .* and .*, which differ only by rounding"):
        model(float)
    assert model(lambda x: round(x, 9)).n_states == 11


@pytest.mark.parametrize("laws", [(0, 1e-13), (1e-13, 2e-13), (1, 1 - 1e-13)])
def test_laws_that_differ_in_a_rare_face_are_two(laws):
    with pytest.raises(ValueError, match="two laws"):
        tabulate(lambda s, a, draw: (draw("fails", laws[a]), 0), False, [0, 1])


def test_one_law_may_be_computed_in_two_ways():
    model = tabulate(lambda s, a, draw: (0, draw("x", [0.3, 0.1 + 0.2][a])), 0, [0, 1])
    assert model.rewards == pytest.approx(0.3)


def test_hidden_chance_between_states_that_python_hashes_alike():
    def step(state, action, draw):
        return action or (-1 - (HIDDEN.random() < 0.01) if state == 0 else 0), 0

    with pytest.raises(ValueError, match="not deterministic"):
        tabulate(step, 0, [-1, -2, 0])
