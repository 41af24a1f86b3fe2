"""A pydantic-ai agent on its test model, with OpenTelemetry's standard set-up and no word of agenteye.

pip install pydantic-ai-slim opentelemetry-sdk opentelemetry-exporter-otlp-proto-http
agenteye run -- python examples/pydantic_ai_agent.py
"""

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import set_tracer_provider
from pydantic_ai import Agent

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
set_tracer_provider(provider)
Agent.instrument_all()

agent = Agent("test", name="forecaster")


@agent.tool_plain
def get_weather(city: str) -> str:
    """Today's weather in a city."""
    return f"sunny in {city}"


if __name__ == "__main__":
    result = agent.run_sync("What is the weather in Oslo?")
    usage = result.usage
    print(result.output)
    print(f"{usage.requests} model calls, {usage.input_tokens} tokens in, {usage.output_tokens} out")
