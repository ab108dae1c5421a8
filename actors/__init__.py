"""Environment images, what holds them, the runner inside, and the Ray actors around them."""
