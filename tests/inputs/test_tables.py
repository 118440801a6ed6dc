"""A table as a spreadsheet saves it gives the clean model, or an error that names the cause."""

from io import StringIO
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cmdp
from cmdp import CMDP

CSV = """state,action,next_state,probability,reward,repairs
good,run,good,.7,10,0
good,run,worn,.3,6,0
good,fix,good,1,-2,1
worn,run,worn,1,3,0
worn,fix,good,1,-4,1
"""
BEST = (8.8 - 0.3 * 4) / 1.3  # run until worn, and then fix
KEYS = ["state", "action", "next_state"]


def read(text, **options):
    return pd.read_csv(StringIO(text), **options)


def from_series(frame, keys=KEYS):
    indexed = frame.set_index(keys)
    return CMDP(indexed.probability, indexed.reward)


@pytest.mark.parametrize(
    "frame",
    [
        read(CSV),
        read(CSV).to_dict("list"),
        read(CSV).convert_dtypes(),
        read(CSV).to_records(index=False),
        read(read(CSV).to_csv()),
        read(CSV.replace(",", ", ")),
        read(CSV.replace("worn,fix", "worn ,fix")),
        read(CSV).iloc[::-1, ::-1],
        read(CSV).assign(note="checked"),
        read(CSV).set_index(KEYS).reset_index(),
        read(CSV.replace("state,action,next_state,prob", " State,ACTION ,Next state,Prob")),
        read(CSV.replace("repairs", "Repairs ").replace("\n", ",\n")),
        read(CSV.replace("worn,run", ",,,,,\nworn,run")),
        read(CSV.replace(",", ";").replace(".", ","), sep=";", decimal=","),
        read(CSV.replace("good,run,good,.7,10,0", "good,run,good,.2,15,0\ngood,run,good,.5,8,0")),
    ],
)
def test_the_table_gives_its_optimum(frame):
    model = CMDP.from_table(frame, {"repairs": 1}, start="good")
    assert model.cost_names == ("repairs",)
    assert cmdp.solve(model).reward == approx(BEST)
    # Each repair in 100 steps buys 1/0.3 good steps, and the rest are worn.
    tight = cmdp.solve(model.replace(budgets=0.01)).reward
    assert tight == approx(3 + 0.01 * ((8.8 - 3) / 0.3 - 4 - 3))


def test_a_column_of_numbers_with_no_budget_is_watched():
    assert cmdp.solve(CMDP.from_table(read(CSV))).costs == approx([0.3 / 1.3])


def test_a_learner_is_told_what_one_step_can_pay():
    assert CMDP.from_table(read(CSV)).task(known=False).ranges.tolist() == [[-4, 10], [0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace(",", ";"), "no column 'state'.*sep=';'"),
        ("Machine 4,,,,,\n" + CSV, "no column 'state'.*'Machine 4'.*skiprows=1"),
        (CSV.replace(".7", '"0,7"'), "'0,7'.*decimal=','"),
        (CSV.replace(".7", "70%"), "'70%'"),
        (CSV.replace(".7", ""), "state 'good', action 'run' hold nan"),
        (CSV.replace("-4", ""), "rewards is nan at state 'worn', action 'fix'"),
        (CSV.replace("repairs", "Reward"), "more than one value at 'reward'"),
        (CSV.replace("repairs", "fixes"), "no column 'repairs'"),
        (CSV.replace("good,fix", "good,Fix"), "both action 'Fix' and action 'fix'"),
        (CSV.replace("good,fix", "good,"), "blank action"),
        (CSV + "good,fix,good,1,-2,1\n", "state 'good', action 'fix' sum to 2"),
        (CSV.splitlines()[0], "at least one row"),
    ],
)
def test_a_table_that_cannot_be_read(text, message):
    with pytest.raises(ValueError, match=message):
        CMDP.from_table(read(text), {"repairs": 1})


@pytest.mark.parametrize(
    ("build", "state", "message"),
    [
        (from_series, "worn ", "'worn' and state 'worn '"),
        (from_series, "Worn", "'worn' and state 'Worn'"),
        (from_series, "", "blank state"),
        (CMDP.from_table, "Worn", "'worn' and state 'Worn'"),
        (CMDP.from_table, "", "blank state"),
        (CMDP.from_table, " ", "blank state"),
    ],
)
def test_a_misspelt_state_is_no_new_state(build, state, message):
    frame = read(CSV.replace("worn,fix", f"{state},fix"))
    for typed in (frame, frame.convert_dtypes()):
        with pytest.raises(ValueError, match=message):
            build(typed)


def test_labels_that_differ_in_a_capital_are_two_if_they_are_listed():
    swap = {"Aa": {"aA": 1}, "aA": {"Aa": 1}}
    assert cmdp.solve(CMDP(swap, [0, 1], states=["Aa", "aA"])).reward == approx(0.5)


@pytest.mark.parametrize("order", [[1, 0, 2], [2, 1, 0], [1, 2, 0]])
def test_index_levels_are_read_by_their_names(order):
    numbered = read(CSV.replace("good", "0").replace("worn", "1"))
    numbered["action"] = (numbered.action == "fix") * 1
    assert cmdp.solve(from_series(numbered, [KEYS[k] for k in order])).reward == approx(BEST)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_levels_under_other_names_are_refused_if_they_could_be_confused(order):
    numbered = read(CSV.replace("good", "0").replace("worn", "1"))
    numbered["action"] = (numbered.action == "fix") * 1
    names = {"state": "from", "action": "decision", "next_state": "to"}
    renamed, keys = numbered.rename(columns=names), [names[KEYS[k]] for k in order]
    with pytest.raises(ValueError, match=r"levels .*'decision'.* rename_axis"):
        from_series(renamed, keys)
    one_left = from_series(
        numbered.rename(columns={"action": "x"}), [("state", "x", "next_state")[k] for k in order]
    )
    assert cmdp.solve(one_left).reward == approx(BEST)


def test_levels_under_other_names_will_do_if_their_labels_differ():
    model, means = from_series(read(CSV)), read(CSV).groupby(KEYS[:2]).reward.mean()
    renamed = means.rename_axis(["machine", "decision"])
    assert model.replace(rewards=renamed).rewards == approx(model.replace(rewards=means).rewards)
    with pytest.raises(ValueError, match="no state 'fix'"):
        model.replace(rewards=renamed.swaplevel())


def test_probabilities_show_which_level_is_the_next_state_unless_both_could_be():
    steps = pd.DataFrame({"now": list("aaab"), "then": list("aaba")})
    counted = pd.crosstab(steps.now, steps.then, normalize="index")
    assert CMDP(counted, [0, 1]).transitions[0, 0] == approx([2 / 3, 1 / 3])
    with pytest.raises(ValueError, match="rename_axis"):
        CMDP(counted.T, [0, 1])
    with pytest.raises(ValueError, match=r"^rewards has the levels"):
        CMDP(counted, counted.stack().to_frame().assign(a=0).set_index("a", append=True)[0])
    cycle = pd.DataFrame(np.roll(np.eye(3), 1, axis=1)).rename_axis(index="to", columns="from")
    with pytest.raises(ValueError, match="rename_axis"):
        CMDP(cycle, [0, 1, 2])
    odds = read(CSV).set_index(KEYS).probability.rename_axis(["s", "a", "s2"])
    assert CMDP(odds, {"run": 1, "fix": 0}).n_states == 2


def test_one_named_level_says_what_a_vector_is():
    P, vector = np.full((2, 2, 2), 0.5), pd.Series([0, 1])
    assert CMDP(P, vector.rename_axis("action")).rewards.tolist() == [[0, 1], [0, 1]]
    assert CMDP(P, vector.rename_axis("State")).rewards.tolist() == [[0, 0], [1, 1]]
    with pytest.raises(ValueError, match="no value for state 2"):
        CMDP(np.full((3, 2, 3), 1 / 3), vector.rename_axis("state"))


def test_a_level_is_never_read_against_its_name():
    frame = pd.DataFrame(np.eye(2)).rename_axis("state")
    with pytest.raises(ValueError, match="both and the next state"):
        CMDP(np.full((2, 2, 2), 0.5), frame.rename_axis(columns="next_state"))
    with pytest.raises(ValueError, match="for each state, action and next state"):
        CMDP(frame.rename_axis(columns="action"), [0, 1])


def test_a_table_that_went_to_the_wrong_place():
    with pytest.raises(ValueError, match=r"CMDP\.from_table"):
        CMDP(read(CSV))
    with pytest.raises(ValueError, match="reset_index"):
        CMDP.from_table(read(CSV).set_index(KEYS))
    with pytest.raises(ValueError, match=r"pandas\.read_csv"):
        CMDP.from_table("machine.csv")


def test_a_frame_is_read_by_the_names_of_its_axes():
    costs = pd.DataFrame([[0, 1], [2, 3]]).rename_axis(index="action", columns="state")
    assert CMDP(np.full((2, 2, 2), 0.5), costs).rewards.tolist() == [[0, 2], [1, 3]]
    odds = read(CSV).pivot_table("probability", KEYS[:2], KEYS[2], fill_value=0)
    named_twice = CMDP(odds.rename_axis(columns="state"), {"run": 1, "fix": 0})
    assert named_twice.transitions[0, named_twice.actions.index("run")] == approx([0.7, 0.3])


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (
            pd.DataFrame({"fix": {"good": 1, "worn": 2}}),
            "state 'good', action 'run', or is missing",
        ),
        (pd.DataFrame({"Fix ": {"good": 1, "worn": 2}}), "no action 'Fix '"),
        (pd.DataFrame({"run": [0], "fix": [1]}, ["worn"]), "state 'good'.* or is missing"),
        (pd.DataFrame({"run": [0], "fix": [1]}, ["new"]), "no state 'new'"),
    ],
)
def test_one_column_or_row_is_not_spread_over_the_others(costs, message):
    with pytest.raises(ValueError, match=message):
        from_series(read(CSV)).replace(costs=costs, budgets=1)


@pytest.mark.parametrize("keys", [["action"], KEYS[:2], KEYS])
def test_a_frame_of_one_column_is_its_series(keys):
    model, means = from_series(read(CSV)), read(CSV).groupby(keys)[["reward"]].mean()
    assert model.replace(rewards=means).rewards == approx(
        model.replace(rewards=means.reward).rewards
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",1,2\n1,.9,.1\n2,.5,.5", "both state 1 and state '1'.*headings as text"),
        (",a,b\na,.9,.1\n,,\nb,.5,.5", "blank state"),
        (",a,b\na,.9,.5\nb,.1,.5", "The columns do, so transpose"),
        (",a,b\na,-2,2\nb,3,-3", "generator.*per='hours'"),
    ],
)
def test_a_chain_that_cannot_be_read(text, message):
    with pytest.raises(ValueError, match=message):
        CMDP(read(text, index_col=0), [0, 1])


def fork(state, action, draw):
    return state, state


@pytest.mark.parametrize(
    "model",
    [
        CMDP(np.eye(2), [0, 1], start={1: 0.3, 0: 0.7}),
        CMDP(np.eye(2), [0, 1], start=np.array([0.7, 0.3])),
        CMDP(np.eye(2), [0, 1], start=pd.Series({"b": 0.3, "a": 0.7}), states=["a", "b"]),
        CMDP(np.eye(2), [0, 1]).replace(start={0: 0.7, 1: 0.3}).replace(transitions=np.eye(2)),
        CMDP.from_simulator(fork, {1: 0.3, 0: 0.7}, ["stay"]).replace(states=["a", "b"]),
    ],
)
def test_a_random_start(model):
    assert model.initial.tolist() == [0.7, 0.3] and model.start == 0
    assert cmdp.solve(model).reward == approx(0.3)


@pytest.mark.parametrize("start", [{0: 0.7}, {0: 1.5, 1: -0.5}, {2: 1}, {}, {0: np.nan}])
def test_a_start_that_is_no_distribution(start):
    with pytest.raises(ValueError, match=r"^start"):
        CMDP(np.eye(2), [0, 1], start=start)


def test_columns_are_never_matched_by_position():
    with pytest.raises(ValueError, match=r"pass pd\.DataFrame"):
        CMDP.from_table(read(CSV).to_dict())
