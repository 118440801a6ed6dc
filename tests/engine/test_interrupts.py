import signal

import pytest

import cmdp
from benchmarks.families import sparse_model
from cmdp._engine.jobs import uninterrupted, watching


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
def test_ctrl_c_in_a_large_solve_is_a_keyboard_interrupt():
    model = cmdp.CMDP(*sparse_model(5000))
    reward = cmdp.solve(model).reward
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for k in range(1, 25):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.002 * k)
                for _ in range(100):
                    cmdp.solve(model)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert cmdp.solve(model).reward == reward


def test_a_ctrl_c_while_the_gate_is_removed_leaves_later_plans_guarded(monkeypatch):
    install, finished = signal.signal, []

    def interrupted(number, handler):
        install(number, handler)
        raise KeyboardInterrupt

    def plan():
        signal.raise_signal(signal.SIGINT)
        finished.append(True)

    with pytest.raises(KeyboardInterrupt), watching():
        monkeypatch.setattr(signal, "signal", interrupted)
    monkeypatch.undo()
    with pytest.raises(KeyboardInterrupt):
        uninterrupted(plan)
    assert finished
