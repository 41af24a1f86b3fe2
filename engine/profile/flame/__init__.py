"""Flame charts, in every format."""
