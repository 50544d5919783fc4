"""Problems, results and checked input: NumPy only."""
