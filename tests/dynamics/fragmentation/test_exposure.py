import numpy as np
import pytest
from scipy.integrate import solve_ivp

from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.exposure import Exposure, Pharmacokinetics, Profile, Profiles

MINUTES = 5.0 * np.arange(100)


def by_differential_equations(pk, doses, half_life_min):
    def change(_, amounts):
        gut, central, tissue, effect = amounts
        exchange = pk.q * (central / pk.v - tissue / (pk.v2 or 1))
        inflow = pk.ka * gut - pk.cl * central / pk.v - exchange
        lag = np.log(2) / half_life_min * (central / pk.v - effect)
        return [-pk.ka * gut / 60, inflow / 60, exchange / 60, lag]

    total = np.zeros((4, len(MINUTES)))
    for start, amount in doses:
        after = start <= MINUTES
        span, first = (start, MINUTES[-1]), [amount, 0, 0, 0]
        total[:, after] += solve_ivp(
            change, span, first, t_eval=MINUTES[after], rtol=1e-9, atol=1e-11
        ).y
    return total[1] / pk.v, total[3]


@pytest.mark.parametrize(
    "pk",
    [Pharmacokinetics(3, 1.5, 5), Pharmacokinetics(0.5, 2.5, 5), Pharmacokinetics(6, 2, 3, 4, 10)],
    ids=["one compartment", "equal rates", "two compartments"],
)
def test_plasma_and_equation_7_match_a_differential_equation_solver(pk):
    schedules = [((-20.0, 10.0), (123.0, 4.0)), ((0.0, 0.0),), ((7.0, 3.0),)]
    occasions = [Occasion("r", "s", np.zeros(100), doses) for doses in schedules * 2]
    exposure = Exposure(occasions, 5, pk)
    plasma, effect = np.hstack([by_differential_equations(pk, each, 12) for each in schedules * 2])
    assert exposure.plasma == pytest.approx(plasma, abs=1e-7)
    assert exposure.delayed(12.0)[0] == pytest.approx(effect, abs=3e-4)


def test_a_measured_profile_rises_from_zero_and_keeps_its_last_half_life():
    profile = Profile((30, 60, 120), (4, 8, 4))
    assert profile(np.array([-5, 15, 45, 180, 240])) == pytest.approx([0, 2, 6, 2, 1])


def test_profiles_by_dose_start_at_each_dose_and_add_up():
    source = Profiles("dose", {"3": Profile((10, 20), (2, 0))})
    occasion = Occasion("r", "s", np.zeros(7), ((5.0, 3.0), (10.0, 3.0), (15.0, 0.0)))
    assert Exposure([occasion], 5, source).plasma == pytest.approx([0, 0, 1, 3, 3, 1, 0])


def test_without_concentrations_the_dose_acts_from_its_time():
    exposure = Exposure([Occasion("r", "s", np.zeros(5), ((10.0, 8.0),))], 5, "dose")
    assert exposure.plasma == pytest.approx([0, 0, 8, 8, 8])
    assert exposure.delayed(5.0)[0] == pytest.approx([0, 0, 0, 4, 6], abs=1e-5)
