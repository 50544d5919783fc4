"""Loops behind match_points and match_segments: propose poses from small bases, then refine."""
