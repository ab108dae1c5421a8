"""A language model's notes on results. It can use the tools that a task gives it, and nothing else."""
