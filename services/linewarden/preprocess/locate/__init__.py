"""Find a part in a frame by the directions of its edges."""

from linewarden.preprocess.locate.matcher import DEFAULT_MIN_SCORE, Match, Matcher

__all__ = ["DEFAULT_MIN_SCORE", "Match", "Matcher"]
