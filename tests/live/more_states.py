"""The rig's supervisor, with a model that knows a few more states."""

import json
import os
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, os.environ["RIG_FOLDER"])

import agentrig  # noqa: E402

ERRAND = "Build it meanwhile"
OPTIONS = [{"label": name, "description": name} for name in ("Postgres", "SQLite")]
QUESTION = {"question": "Which database?", "header": "Database", "options": OPTIONS, "multiSelect": False}
CLAUDE_TOOLS = {
    "question": ("AskUserQuestion", {"questions": [QUESTION]}),
    "background": ("Agent", {"description": "Builder", "prompt": ERRAND, "run_in_background": True}),
}
PATCH = "*** Begin Patch\n*** Add File: notes.txt\n+hello\n*** End Patch\n"


class Model(agentrig.Model):
    state = None

    def plan(self, history, result_mark, side):
        call = super().plan(["rig:tool", *history] if ERRAND in json.dumps(history[:1]) else history, result_mark, side)
        self.state = call["state"] if call["command"] else None
        return call

    def event(self, kind=None, **value):
        name, arguments = CLAUDE_TOOLS.get(self.state, (None, None))
        if name and kind == "content_block_start":
            value["content_block"]["name"] = name
        elif name and kind == "content_block_delta":
            value["delta"]["partial_json"] = json.dumps(arguments)
        elif self.state == "edit" and kind == "response.output_item.done":
            value["item"] |= {"type": "custom_tool_call", "id": "ctc_1", "name": "apply_patch", "input": PATCH}
        elif self.state == "gated" and kind == "response.output_item.done":
            asked = {"sandbox_permissions": "require_escalated", "justification": "Build?"}
            value["item"]["arguments"] = json.dumps(json.loads(value["item"]["arguments"]) | asked)
        super().event(kind, **value)


agentrig.COMMANDS |= {"gated": "bash slow.sh", **dict.fromkeys((*CLAUDE_TOOLS, "edit"), "replaced")}
agentrig.Model = Model
agentrig.main()
