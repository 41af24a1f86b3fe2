"""The opt-in hooks: the guard that ends a runaway turn, and the feed from a status line."""
