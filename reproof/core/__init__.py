"""What every other package shares: digests, specs, errors and protocols."""
