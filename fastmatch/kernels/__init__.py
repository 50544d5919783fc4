"""The loops in Numba. No other package imports Numba."""
