"""Codex while it runs."""
