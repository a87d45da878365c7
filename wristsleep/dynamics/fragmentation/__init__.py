"""Sleep fragmentation: the two-state continuous-time hidden Markov model of Diack 2011."""
