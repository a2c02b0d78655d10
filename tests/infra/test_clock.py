import pytest

from hereabouts_core.limits import DAY
from hereabouts_infra.runtime.clock import LARGEST_DRIFT, LONGEST_RESTART, SECONDS_TO_BELIEVE, SteadyClock
from tests.world import NOON

STEPS = [30 * DAY, -30 * DAY]


class Machine:
    def __init__(self, step=0):
        self.uptime = 0
        self.step = step
        self.clock = SteadyClock(lambda: NOON + self.uptime + self.step, lambda: self.uptime)

    def after(self, seconds, step):
        """Set the wall clock off by so much, let time pass, and return how far off the steady clock is."""
        self.step = step
        self.clock()
        self.uptime += seconds
        return self.clock() - (NOON + self.uptime)


@pytest.mark.parametrize("step", STEPS)
def test_short_steps_are_never_believed(step):
    machine = Machine()
    for _ in range(3):
        assert machine.after(SECONDS_TO_BELIEVE - 1, step) == 0
        assert machine.clock.step_seconds() == 30 * DAY
        assert machine.after(1, 0) == 0
        assert machine.clock.step_seconds() == 0


@pytest.mark.parametrize("step", STEPS)
def test_a_correction_is_believed_once_it_has_lasted(step):
    machine = Machine()
    assert machine.after(SECONDS_TO_BELIEVE - 1, 2 * step) == 0
    assert machine.after(SECONDS_TO_BELIEVE - 1, step) == 0
    assert machine.after(1, step) == step
    assert machine.clock.step_seconds() == 0


def test_drift_is_followed():
    assert Machine().after(1, LARGEST_DRIFT) == LARGEST_DRIFT


@pytest.mark.parametrize("step", STEPS)
def test_a_start_during_a_step_is_in_doubt_until_the_step_ends(step):
    machine = Machine(step)
    machine.clock.resume_from(NOON - 40)
    assert machine.clock.is_in_doubt()
    assert machine.clock.at_least() == NOON - 40
    assert machine.after(5, step) == max(step, -40)
    assert machine.after(0, 0) == 0
    assert not machine.clock.is_in_doubt()


def test_after_a_downtime_the_time_is_served_at_once_and_trusted_later():
    machine = Machine()
    machine.clock.resume_from(NOON - 30 * DAY)
    assert machine.after(SECONDS_TO_BELIEVE - 1, 0) == 0
    assert machine.clock.is_in_doubt()
    machine.after(1, 0)
    assert machine.clock.at_least() == NOON + SECONDS_TO_BELIEVE


@pytest.mark.parametrize("last_seen", [None, NOON - LONGEST_RESTART])
def test_a_first_start_or_a_restart_raises_no_doubt(last_seen):
    machine = Machine()
    machine.clock.resume_from(last_seen)
    assert not machine.clock.is_in_doubt()
