"""Local search for good one-to-one assignments."""
