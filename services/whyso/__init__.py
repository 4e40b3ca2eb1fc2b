"""Answers why a business metric moved, with exact and checked figures."""
