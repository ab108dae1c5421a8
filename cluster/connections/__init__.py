"""Repositories on GitHub and GitLab whose requests a server reviews."""
