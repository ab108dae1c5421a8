"""Judge results, outside the environments that produced them."""
