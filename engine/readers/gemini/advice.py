"""Fixes in Gemini CLI's words."""

from agenteye.engine.parsing.terms import Terms

TERMS = Terms(
    compact="/compress",
    clear="/clear",
    instructions="GEMINI.md",
    auto_compact="set model.compressionThreshold to 0.1 in ~/.gemini/settings.json",
    limit_output="set tools.truncateToolOutputThreshold to 10000 in ~/.gemini/settings.json",
    show_context="run /memory show and /mcp",
    lean_prompt=15_000,
    waits="read_background_output ",
)
