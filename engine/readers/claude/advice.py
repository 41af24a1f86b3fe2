"""Fixes in Claude Code's words."""

from agenteye.engine.parsing.terms import Terms

TERMS = Terms(
    compact="/compact",
    clear="/clear",
    instructions="CLAUDE.md",
    auto_compact="set CLAUDE_CODE_AUTO_COMPACT_WINDOW={tokens}",
    long_cache="set ENABLE_PROMPT_CACHING_1H=1",
    limit_output="set BASH_MAX_OUTPUT_LENGTH=10000",
    show_context="run /context",
    wait="Run a slow command with a long timeout, or in the background until its notification comes;"
    " never sleep and check.",
    own_prompts="Background task ",
    waits=r"(?:Bash|Task|Agent)Output(?:Tool)? ",
)
