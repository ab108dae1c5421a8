"""Audits of repositories as campaigns, with one job for each repository."""
