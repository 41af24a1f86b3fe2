"""Bytes to records, and what every reader is built on. It names no client."""
