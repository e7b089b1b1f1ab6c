"""Recipes: their schema, loading and hashing."""
