"""Span trees, and their measures."""
