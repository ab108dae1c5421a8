"""From a repository to an artifact that the next person can run: specify, execute, preserve."""
