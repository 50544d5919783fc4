"""Bounded search for the lowest energy."""
