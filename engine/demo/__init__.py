"""The built-in scenario."""
