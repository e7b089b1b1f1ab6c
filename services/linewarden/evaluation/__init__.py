"""Judging parts from files, and measuring a recipe on labelled ones."""
