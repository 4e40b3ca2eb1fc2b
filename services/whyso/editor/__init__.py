"""Scores drafts against the tenant's standard, and never rewrites them."""
