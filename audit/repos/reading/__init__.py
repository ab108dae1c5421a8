"""What a repository holds and says, read without running any of it."""
