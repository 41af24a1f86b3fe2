"""Gemini CLI while it runs."""
