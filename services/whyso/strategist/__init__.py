"""Proposes the audience, the messages and the pieces for a brief."""
