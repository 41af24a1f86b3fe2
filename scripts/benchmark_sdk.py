"""What a span costs its caller, beside the OpenTelemetry SDK, and how much the VM eye slows a program.

    python scripts/benchmark_sdk.py [--spans N] [--rounds N]

Times are CPU time, and each figure is the median of rounds in which the contenders take turns, so a busy
machine changes them little. Without the OpenTelemetry SDK, its rows are left out.
"""

import argparse
import contextlib
import importlib
import json
import os
import platform
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator

os.environ.pop("AGENTEYE_FILE", None)

import agenteye

PROMPT = "Why was my order late? " * 10
DOCUMENT = json.dumps({"orders": [{"id": number, "note": f"parcel {number} left"} for number in range(200)]})
# Makes spans, then waits until they are delivered.
Contender = tuple[Callable[[int], None], Callable[[], object]]


def our_spans(count: int) -> None:
    for _ in range(count):
        with agenteye.span("plan", kind="model", input=PROMPT) as span:
            span.set(model="gpt-4o", usage={"input_tokens": 900, "output_tokens": 40})


@contextlib.contextmanager
def no_sink() -> Iterator[Contender]:
    yield our_spans, lambda: None


@contextlib.contextmanager
def file_sink() -> Iterator[Contender]:
    with tempfile.TemporaryDirectory() as folder, agenteye.attach(f"{folder}/run.jsonl") as handle:
        with agenteye.span("support", kind="agent"):
            yield our_spans, handle.flush
        assert handle.dropped == 0


@contextlib.contextmanager
def opentelemetry() -> Iterator[Contender]:
    """Its exporter discards the spans, which spares it the encoding and writing that ours pays for."""
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

    class Discard(SpanExporter):
        def export(self, spans: object) -> SpanExportResult:
            return SpanExportResult.SUCCESS

    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(Discard(), max_queue_size=1_000_000))
    tracer = provider.get_tracer("benchmark")

    def spans(count: int) -> None:
        for _ in range(count):
            with tracer.start_as_current_span("plan", attributes={"gen_ai.input.messages": PROMPT}) as span:
                usage = {"gen_ai.usage.input_tokens": 900, "gen_ai.usage.output_tokens": 40}
                span.set_attributes({"gen_ai.response.model": "gpt-4o", **usage})

    with tracer.start_as_current_span("support"):
        yield spans, provider.force_flush
    provider.shutdown()


def span_costs(count: int, rounds: int) -> None:
    contenders = {"agenteye, no sink": no_sink, "agenteye, FileSink": file_sink}
    with contextlib.suppress(ImportError):
        importlib.import_module("opentelemetry.sdk.trace")
        contenders["OpenTelemetry SDK, batch processor"] = opentelemetry
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            with contender() as (spans, deliver):
                spans(100)
                deliver()
                thread, process = time.thread_time(), time.process_time()
                spans(count)
                caller = time.thread_time() - thread
                deliver()
                samples[name].append((caller, time.process_time() - process))
    costs = {
        name: [statistics.median(column) / count * 1e6 for column in zip(*rows, strict=True)]
        for name, rows in samples.items()
    }
    peer = costs.get("OpenTelemetry SDK, batch processor")
    print(f"{'One model span':<36}{'caller, µs':>12}{'of the peer':>13}{'all threads, µs':>17}")
    for name, (caller, everyone) in costs.items():
        share = f"{caller / peer[0]:.2f}" if peer else "-"
        print(f"{name:<36}{caller:>12.1f}{share:>13}{everyone:>17.1f}")


def tiny_calls(depth: int = 20) -> int:
    return depth if depth < 2 else tiny_calls(depth - 1) + tiny_calls(depth - 2)


def json_and_regex() -> None:
    for _ in range(60):
        re.findall(r"parcel (\d+)", json.dumps(json.loads(DOCUMENT)))


def cpu_seconds(work: Callable[[], object], eye: contextlib.AbstractContextManager[object]) -> float:
    with eye, agenteye.span("task", kind="agent"):
        began = time.thread_time()
        work()
        return time.thread_time() - began


def eye_overhead(rounds: int) -> None:
    print(f"\n{'VM eye, times slower':<36}{'tiny calls':>12}{'JSON and regex':>17}")
    for name, heap in (("calls", False), ("calls and heap growth", True)):
        ratios = [
            statistics.median(
                cpu_seconds(work, agenteye.vm_eye(heap)) / cpu_seconds(work, contextlib.nullcontext())
                for _ in range(rounds)
            )
            for work in (tiny_calls, json_and_regex)
        ]
        print(f"{name:<36}{ratios[0]:>12.1f}{ratios[1]:>17.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--spans", type=int, default=5000, help="in each round")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    span_costs(options.spans, options.rounds)
    eye_overhead(options.rounds)


if __name__ == "__main__":
    main()
