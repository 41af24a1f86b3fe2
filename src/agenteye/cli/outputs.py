"""The options for hooks, metrics and sinks, and the outputs that they describe."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agenteye.engine.config import Config
    from agenteye.engine.model import Depth
    from agenteye.engine.monitor import Monitor
    from agenteye.engine.outputs.output import Output


def add_output_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("outputs")
    group.add_argument("--metrics", metavar="HOST:PORT", help="serve Prometheus metrics; a port alone is on loopback")
    group.add_argument("--on-alert", metavar="COMMAND", help="run once for each incident, with the alert on stdin")
    group.add_argument("--record", metavar="FILE", help="append events to a file that report can read")
    group.add_argument("--export-otlp", metavar="URL", help="send spans to an OpenTelemetry backend over HTTP")
    tiers = ("minimal", "standard", "firehose")
    group.add_argument("--tier", choices=tiers, help="how much text the sinks get; default: standard")
    group.add_argument("--events", metavar="TYPES", help="the sinks get only these, such as tool,log; errors always")


class Outputs:
    """Checked and open, but not yet listening to anything."""

    def __init__(self) -> None:
        self.depth: Depth = "spans"
        # The identities of our own files, which must not be read back in.
        self.ignored: frozenset[str] = frozenset()
        self.parts: list[Output] = []

    def attach(self, monitor: "Monitor") -> None:
        """Before the monitor starts. Its `stop` closes them."""
        for part in self.parts:
            part.attach(monitor)

    def troubles(self) -> list[str]:
        """Short lines for the screen's header. Any thread may ask."""
        return [line for part in self.parts if (line := part.trouble())]


def prepare_outputs(options: argparse.Namespace, config: "Config") -> Outputs:
    """Raises `AgenteyeError` for the first output that cannot work."""
    outputs = Outputs()
    command = config.hooks.command if options.on_alert is None else options.on_alert
    try:
        if command is not None:
            from agenteye.engine.outputs.hook import Hook

            outputs.parts.append(Hook(command, config))
        if options.metrics is not None:
            from agenteye.engine.outputs.metrics import Metrics

            outputs.parts.append(Metrics(options.metrics))
    except BaseException:
        for part in outputs.parts:
            part.close()
        raise
    return outputs
