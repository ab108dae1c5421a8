"""Making and verifying artifacts on this machine, in sandboxes."""
