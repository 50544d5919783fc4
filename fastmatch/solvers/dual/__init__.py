"""The dual bound, and branch and bound on it."""
