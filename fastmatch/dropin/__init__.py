"""Calls with the signatures of other matchers, so that switching is a change of import."""

from fastmatch.dropin import astroalign, pygmtools, scipy

__all__ = ["astroalign", "pygmtools", "scipy"]
