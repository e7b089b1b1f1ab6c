"""Candidates that judge live parts beside the active recipes, and touch no verdict."""
