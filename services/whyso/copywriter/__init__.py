"""Writes the pieces of a locked strategy."""
