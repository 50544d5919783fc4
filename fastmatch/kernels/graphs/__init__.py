"""Loops for match_graphs: the exact search, the inexact search, and the odds of chance."""
