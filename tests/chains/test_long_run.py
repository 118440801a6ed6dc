import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import cmdp
from benchmarks.families import sparse_model, tandem
from cmdp import chains
from cmdp._engine.chains import elimination
from tests.samples import awkward_model, limit_occupancy


@pytest.mark.parametrize("seed", range(60))
def test_occupancy_and_bias_of_any_chain(seed):
    model = awkward_model(seed, states=[6, 6, 130, 130][seed % 4])
    policy = model.uniform_policy if seed % 3 else np.eye(model.n_actions)[[0] * model.n_states]
    assert cmdp.evaluate(model, policy).occupancy == approx(
        limit_occupancy(model, policy), abs=1e-9
    )
    chain, h = np.einsum("sa,saj->sj", policy, model.transitions), cmdp.bias(model, policy)
    gains = (policy * model.rewards).sum(axis=1) + chain @ h - h
    assert chain @ gains == approx(gains, abs=1e-8)
    assert gains[0] == approx(cmdp.evaluate(model, policy).reward, abs=1e-8)
    assert cmdp.stationary_law(model, policy) @ h == approx(0, abs=1e-8)


@pytest.mark.parametrize("seed", range(0, 40, 2))
def test_one_closed_class_gives_what_the_plain_equations_give(seed):
    model = awkward_model(seed, states=[6, 250][seed % 4 // 2])
    policy = model.uniform_policy
    P, f = chains.transition_matrix(model, policy), (policy * model.rewards).sum(axis=1)
    gain, h = chains.solve_poisson(P, f)
    assert gain + h == approx(f + P @ h)
    assert cmdp.stationary_law(model, policy) == approx(chains.solve_stationary(P), abs=1e-10)
    assert cmdp.evaluate(model, policy).reward == approx(gain)
    assert cmdp.bias(model, policy) == approx(h, abs=1e-8)


@pytest.mark.parametrize("discount", [0, 0.9, 0.9999])
@pytest.mark.parametrize("seed", range(8))
def test_values_solve_bellman_s_equation(seed, discount):
    model = awkward_model(seed, states=[6, 6, 250, 250][seed % 4])
    policy = model.uniform_policy
    P, f = chains.transition_matrix(model, policy), (policy * model.rewards).sum(axis=1)
    expected = np.linalg.solve(np.eye(len(P)) - discount * P, f)
    assert cmdp.values(model, policy, discount) == approx(expected, rel=1e-8)


def test_rare_crossings_keep_their_digits():
    model = cmdp.CMDP([[[1 - 1e-12, 1e-12]], [[3e-12, 1 - 3e-12]]], [0, 1])
    assert cmdp.stationary_law(model, [0, 0]) == approx([0.75, 0.25], abs=1e-14)


def test_iteration_is_not_fooled_by_two_large_blocks():
    block = sparse_model(150, actions=1, successors=12)[0]
    chain = sparse.block_diag([block, block]).tolil()
    chain[0, 150], chain[150, 0] = 1e-14, 3e-14
    assert cmdp.stationary_law(cmdp.CMDP(chain, np.zeros(300)), [0] * 300)[:150].sum() == approx(
        0.75
    )


@pytest.mark.parametrize("load", [0.6, 1.1, 1.9])
def test_a_tangled_way_in_to_two_tangled_classes(load):
    """Each of the three parts is too dear to eliminate, so each is iterated."""
    way_in, mixer = (sparse_model(250, seed=seed, actions=1)[0] for seed in (0, 1))
    P = sparse.block_diag([0.99 * way_in, mixer, tandem(2, 25, 6, load)[0][::4]]).toarray()
    P[:250, [260, 600]] = np.random.default_rng(0).dirichlet([1, 1], 250) / 100
    f = np.cos(np.arange(len(P)))
    model, policy = cmdp.CMDP(P, f[:, None]), np.zeros(len(P), int)
    ends = np.linalg.solve(np.eye(250) - P[:250, :250], P[:250, [260, 600]])
    law, h = cmdp.stationary_law(model, policy), cmdp.bias(model, policy)
    for part, share in zip([slice(250, 500), slice(500, None)], ends[0], strict=True):
        assert law[part] == approx(share * chains.solve_stationary(P[part, part]), abs=1e-10)
        assert h[part] == approx(chains.solve_poisson(P[part, part], f[part])[1], abs=1e-7)


def test_a_law_whose_tail_underflows():
    law = cmdp.stationary_law(cmdp.envs.riverswim(5000), [1] * 5000)
    assert law.min() >= 0
    assert law[-1] == approx(3 / 7)


def test_gamblers_ruin():
    n = 2001
    up = np.r_[0, np.full(n - 2, 0.5)]
    chain = sparse.diags_array([up[::-1], np.r_[1, np.zeros(n - 2), 1], up], offsets=[-1, 0, 1])
    model = cmdp.CMDP(chain, np.arange(n) == n - 1, start=600)
    assert cmdp.evaluate(model, [0] * n).reward == approx(0.3)


def test_too_much_elimination_is_refused(monkeypatch):
    monkeypatch.setattr(elimination, "WORK_LIMIT", 10)
    chain = np.kron([[1, 1e-12], [3e-12, 1]], np.full((9, 9), 1 / 9))  # too slow to iterate
    with pytest.raises(ValueError, match="too interconnected"):
        cmdp.evaluate(cmdp.CMDP(chain, np.zeros(18)), [0] * 18)
