"""The mixed-effect multinomial Markov chain of sleep architecture (Bizzotto et al. 2011)."""

from wristsleep.dynamics.architecture.simulation import simulate_hypnograms

__all__ = ["simulate_hypnograms"]
