"""How good is a neural network's test set? Adequacy proxies, corner cases and mutation scores."""
