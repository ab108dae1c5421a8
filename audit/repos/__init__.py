"""The audit of a repository: what would stop the next person from running it. None of its code is run."""
