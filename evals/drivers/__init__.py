"""Scores the search for drivers."""
