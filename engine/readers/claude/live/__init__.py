"""Claude Code while it runs."""
