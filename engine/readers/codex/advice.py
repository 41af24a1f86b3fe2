"""Fixes in Codex's words."""

from agenteye.engine.parsing.terms import Terms

TERMS = Terms(
    compact="/compact",
    clear="/new",
    instructions="AGENTS.md",
    auto_compact="put model_auto_compact_token_limit = {tokens} in ~/.codex/config.toml",
    limit_output="put tool_output_token_limit = 4000 in ~/.codex/config.toml",
    show_context="run /mcp and /skills",
    wait="When you wait for a command or an agent, set yield_time_ms or timeout_ms to 240000; do not poll.",
    # A script whose first call sends nothing to a running command.
    waits=r"""exec [^(]*tools\.write_stdin\((?![^)]*chars["']?: ?["'`][^"'`])""",
)
