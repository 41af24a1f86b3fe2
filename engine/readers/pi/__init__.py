"""Pi."""

from agenteye.engine.parsing.client import Client, Environment


def _folders(environment: Environment) -> list[str]:
    home = environment.get("PI_CODING_AGENT_DIR", "~/.pi/agent")
    return [f"{home}/sessions", *filter(None, [environment.get("PI_CODING_AGENT_SESSION_DIR")])]


CLIENT = Client(
    name="pi",
    title="Pi",
    formats=("pi",),
    chats=("pi",),
    folders=_folders,
    variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
    home_marks=(r"sessions/--[^/]*--/[^/]+",),
    side_folders=("bin/", "extensions/", "git/", "models", "npm/", "prompts/", "skills/", "themes/", "trust."),
    log_folders=("sessions/",),
    private_paths=(r"/\.pi/(?:agent/)?models[^/]*$",),
    side_files=(r"/\.pi/agent/(?!sessions/)",),
    resume=("pi", "--session", "{id}"),
    programs=("pi", "pi-coding-agent"),
)
