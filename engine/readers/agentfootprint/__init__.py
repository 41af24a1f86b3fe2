"""agentfootprint."""

from agenteye.engine.parsing.client import Client

CLIENT = Client(name="agentfootprint", title="agentfootprint", formats=("agentfootprint", "agentfootprint-recording"))
