"""Primal heuristics: good assignments, without proof."""
