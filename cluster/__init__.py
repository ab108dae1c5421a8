"""Campaigns on Ray: start-up, workers, and the evidence they leave."""
