"""Contracts: the model, and loading one from a file."""
