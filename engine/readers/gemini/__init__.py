"""Gemini CLI."""

from agenteye.engine.parsing.client import Client

CLIENT = Client(
    name="gemini",
    title="Gemini CLI",
    formats=("gemini", "gemini-document", "gemini-stream"),
    folders=lambda environment: [f"{environment.get('GEMINI_CLI_HOME', '~')}/.gemini/tmp"],
    variables=("GEMINI_CLI_HOME",),
    home_marks=(r"tmp/[^/]+/chats/.*",),
    home_name=r"\.gemini",
    side_folders=("extensions/", "ide/", "skills/", "tmp/bin/"),
    log_folders=("tmp/",),
    unwalked=("tool-outputs",),
    private_names=(r"\.?(?:google_accounts|trustedfolders)\.json(?:\..*)?",),
    side_files=(r"/\.gemini/tmp/[^/]+/(?:logs\.json|checkpoint-[^/]*\.json|shell_history)$", r"/\.project_root$"),
    resume=("gemini", "--resume", "{id}"),
)
