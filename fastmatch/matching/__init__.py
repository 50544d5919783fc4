"""The everyday calls: propose placements, refine them, and judge them."""
