"""Commands that measure Reproof against a floor or a peer, as ratios within one run."""
