"""The `fastmatch` command. Modules that define commands import NumPy only when they run."""
