"""Fetches the evidence for a plan."""
