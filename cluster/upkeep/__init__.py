"""Pruning, backing up and restoring what Reproof has stored."""
