"""The dual bound of a sparse problem."""
