"""One short builder for each method."""
