"""One of the agents in a Copilot CLI session. What the log calls a turn is one model call and its tools."""

import re

from agenteye.engine.bounded import Recent
from agenteye.engine.model import Status, Usage, scoped
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.dialogue import MAX_OPEN_TOOLS, Dialogue, began_before, fields_of
from agenteye.engine.parsing.patches import book_request
from agenteye.engine.parsing.previews import decoded, text_of
from agenteye.engine.readers.copilot.records import Data, Tokens

_ASKING_TOOLS = ("ask_user", "exit_plan_mode")
_EDITING_TOOLS = ("edit", "create", "str_replace_editor")
_SHELLS = ("bash", "powershell")
# Older versions give the exit code only in the output.
_EXIT_CODE = re.compile(r"with exit code (-?\d+)>\s*$")


class Agent(Dialogue):
    def __init__(self, out: Collector, task: str, subagent: bool = False) -> None:
        super().__init__(out, task, subagent)
        self.model: str | None = None
        self._metered = self._goes_on = self._compaction_metered = False
        self._compacting_since: float | None = None
        self._denied: Recent[str, None] = Recent(MAX_OPEN_TOOLS)
        self._shells: Recent[str, None] = Recent(MAX_OPEN_TOOLS)

    def begin_step(self, at: float) -> None:
        self.reply, self.ready_at, self._goes_on = None, at, False
        self.task.asked_at = at
        self.become("working")

    def end_step(self) -> None:
        self.task.asked_at = 0
        if not self._goes_on and self.state == "working":
            self.rest()

    def used(self, tokens: Tokens, event: str, at: float) -> None:
        """A call's usage is logged just before its message."""
        purpose = (tokens.interactionType or "agent").removeprefix("conversation-")
        start = began_before(at, tokens.duration)
        if purpose not in ("agent", "subagent", "user"):
            span = self.side_call(scoped("copilot", event), purpose, tokens.model, tokens.usage(), start, at)
            if "compact" in purpose:
                span.compaction = self._compaction_metered = True
            return
        identity = self.reply if self.reply and not self._metered else scoped("copilot", event)
        self.call(identity, tokens.model, tokens.usage(), start, at)
        self.model, self._metered = tokens.model or self.model, True
        self.task.context_window, self.task.asked_at = tokens.maxPromptTokens or None, 0

    def replied(self, data: Data, event: str, at: float) -> bool:
        """True if it is a call for which no usage was logged."""
        unmetered = self.reply is None
        if unmetered:
            self.model, self._metered = data.model or self.model, False
            self.call(scoped("copilot", event), self.model, Usage(output=data.outputTokens or 0), None, at)
            self.task.asked_at = 0
        self.say(data.content, data.reasoningText)
        for request in data.toolRequests or ():
            self.asks_for(_tool_name(request.name, request.mcpServerName))
            self._goes_on = request.name != "task_complete"
        return unmetered

    def start_tool(self, data: Data, call: str, event: str, at: float, folder: str | None) -> None:
        name = _tool_name(data.toolName, data.mcpServerName)
        span = self.open_tool(call, scoped(event, call), name, at, data.arguments)
        if data.toolName in _SHELLS:
            self._shells.put(call, None)
        elif not self._out.detailed:
            return
        elif data.toolName in _ASKING_TOOLS:
            span.gate = "question"
        elif data.toolName == "apply_patch":
            book_request(self._out, span, decoded(data.arguments), folder)
        elif data.toolName in _EDITING_TOOLS:
            arguments = fields_of(data.arguments)
            after = arguments.get("new_str", arguments.get("file_text"))
            self.edit(call, arguments.get("path"), arguments.get("old_str"), after)

    def decide(self, call: str, verdict: str, at: float) -> None:
        if verdict.startswith("approved"):
            self.let_run(call, at)
        elif verdict.startswith("denied"):
            self._denied.put(call, None)

    def end_tool(self, data: Data, call: str, at: float) -> None:
        content = data.result.content if data.result else None
        status: Status = "ok"
        if data.success is False:
            denied = call in self._denied or data.failure.code in ("denied", "rejected")
            status = "denied" if denied else "error"
        elif data.shellExecution:
            status = "error" if data.shellExecution.exitCode else "ok"
        elif call in self._shells and (code := _EXIT_CODE.search(text_of(decoded(content))[-100:])):
            status = "ok" if code[1] == "0" else "error"
        elif data.result and self.is_editing(call):
            self.diff(call, decoded(data.result.detailedContent))
        self._shells.pop(call, None)
        self._denied.pop(call, None)
        self.close_tool(call, at, status, data.failure.message or content)

    def begin_compaction(self, at: float) -> None:
        self._compacting_since, self._compaction_metered = at, False

    def end_compaction(self, data: Data, event: str, at: float) -> None:
        tokens, since, self._compacting_since = data.compactionTokensUsed, self._compacting_since, None
        if data.success is False:
            self.error(at, f"Compaction failed: {data.failure.message or 'no reason was logged'}", event)
        if self._compaction_metered:
            self._compaction_metered = False
        elif tokens and tokens.usage().total:
            model = tokens.model or self.model
            span = self.side_call(scoped("copilot", event), "compaction", model, tokens.usage(), since, at)
            span.compaction = data.success is not False
            if (tokens.requestCount or 0) > 1:
                span.count, span.summed = tokens.requestCount, True
        elif data.success is not False:
            self.compacted(event, at)


def _tool_name(name: str | None, server: str | None) -> str | None:
    """The log calls an MCP server's tool SERVER-TOOL."""
    return f"mcp__{server}__{name.removeprefix(f'{server}-')}" if name and server else name
