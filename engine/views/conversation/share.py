"""A conversation as a file's bytes."""

from collections.abc import Iterable
from datetime import tzinfo

import msgspec

from agenteye.engine.views.conversation.messages import Conversation


def shared(conversation: Conversation, form: str, zone: tzinfo | None) -> Iterable[bytes]:
    """As "markdown", "html" or "json"."""
    if form == "json":
        from agenteye.engine.views.conversation.as_json import as_json

        return [msgspec.json.format(msgspec.json.encode(as_json(conversation))), b"\n"]
    if form == "html":
        from agenteye.engine.views.conversation.as_html import as_html

        return (f"{line}\n".encode() for line in as_html(conversation, zone))
    from agenteye.engine.views.conversation.as_markdown import as_markdown

    return (f"{paragraph}\n\n".encode() for paragraph in as_markdown(conversation, zone))
