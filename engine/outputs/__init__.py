"""Ways out: sinks, metrics, hooks."""
