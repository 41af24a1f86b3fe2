"""Tokens and dollars, each call counted once."""
