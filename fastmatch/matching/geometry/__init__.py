"""The one search behind match_points and match_segments."""
