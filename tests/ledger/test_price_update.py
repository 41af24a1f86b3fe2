"""`agenteye prices`, and a newer table laid over the bundled one."""

import json
import os
import runpy
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import msgspec
import pytest

from agenteye.cli import main
from agenteye.engine.config import Config
from agenteye.engine.ledger import price_update
from agenteye.engine.ledger.price_table import bundled_table, update_path
from agenteye.engine.ledger.prices import Prices
from agenteye.engine.model import PICO, Usage
from tests.support import ROOT, T0, append, span

SMALL = Usage(input=100_000, output=10_000)


def model(name, fresh, output, **more):
    return {"id": name, "match": {"equals": name}, "prices": {"input_mtok": fresh, "output_mtok": output}, **more}


def table(*models, seller="anthropic", **more):
    return [{"id": seller, "name": seller, "api_pattern": "", "models": list(models), **more}]


def usd(name, usage=SMALL, variant=None):
    cost = Prices(Config()).cost(name, T0, usage, variant=variant)
    return cost and cost / PICO


@pytest.fixture
def update(tmp_path):
    def lay(published):
        path = tmp_path / "table.json"
        path.write_bytes(published if isinstance(published, bytes) else json.dumps(published).encode())
        return main(["prices", "--update", str(path)])

    return lay


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_update_reprices_what_was_read_before(tmp_path, update, capsys):
    usage = {"input_tokens": 100_000, "output_tokens": 10_000}
    calls = [span("model", name, 0, 1, model=name, usage=usage) for name in ("claude-new", "gpt-4o")]
    log = append(tmp_path / "logs" / "a.jsonl", *calls[0], *calls[1])

    def reported():
        capsys.readouterr()
        main(["report", str(log), "--by", "model", "--json"])
        totals = json.loads(capsys.readouterr().out)["totals"]
        return totals["cost_usd"], totals["unpriced_calls"]

    assert reported() == (0.35, 1)
    assert update({"units": {}, "providers": table(model("claude-new", 1, "10"))}) == 0
    assert reported() == (0.55, 0)
    assert main(["prices", "--reset"]) == 0
    assert reported() == (0.35, 1)


def test_a_newer_model_keeps_what_the_update_does_not_speak_of(update):
    update(table(model("claude-opus-4-6", 5, 25), model("claude-sonnet-4-5", 1, 2), model("claude-opus-5-6", 3, 10)))
    assert usd("claude-opus-4-6", variant="region=us,speed=fast") == pytest.approx(4.5 * 1.1)
    assert usd("openrouter/anthropic/claude-sonnet-4.5", Usage(input=500_000)) == 0.5
    assert usd("claude-opus-5-6") == 0.4
    assert usd("claude-haiku-4-5") == 0.15
    assert Prices(Config()).windows("claude-sonnet-4-5") == (200_000, 1_000_000)


def test_a_new_seller_prices_the_names_that_it_claims(update):
    update(table(model("acme-1", 1, 10), model("llama", 1, 10), seller="acme", model_match={"starts_with": "acme-"}))
    assert (usd("acme-1"), usd("acme/llama"), usd("llama")) == (0.2, 0.2, None)


def test_the_published_table_changes_no_price(update):
    names = ("claude-sonnet-4", "claude-opus-5-6", "us.anthropic.claude-opus-4-6-v1", "gpt-5.5", "qwen3-coder-plus")
    large = Usage(1000, 300_000, 500, 100, 70, 2)
    before = [usd(name, large, "speed=fast") for name in names]
    assert update(runpy.run_path(str(ROOT / "scripts" / "make_prices.py"))["published"]()) == 0
    assert [usd(name, large, "speed=fast") for name in names] == before


def test_the_default_is_a_download(tmp_path, served, monkeypatch, capsys):
    append(tmp_path / "prices", json.dumps(table(model("claude-new", 1, 10))))
    monkeypatch.setattr(price_update, "PUBLISHED", f"{served}/prices?signature=private")
    assert main(["prices", "claude-new", "--update", "--json"]) == 0
    (listed,) = json.loads(capsys.readouterr().out)["models"]
    assert (listed["input"], listed["output"], listed["origin"]) == (1, 10, f"update from {served}/prices")
    assert main(["prices", "--update", f"{served}/missing"]) == 1
    assert "answered 404" in capsys.readouterr().err
    assert usd("claude-new") == 0.2


@pytest.mark.parametrize(
    "bad",
    [
        *(b"", b"<html>", b'[{"id": "anthropic", "mod', b"\xff\xfe\xff", b"[" * 100_000, b"[]", b"{}", b"[1]"),
        table(),
        table(model("m", -1, 1)),
        table(model("m", "free", 1)),
        table(model("m", float("nan"), 1)),
        table(model("m", 1, 1e300)),
        table(model("fine", 1, 1), model("m", 1, 1) | {"match": {"regex": "("}}),
        table(model("m", 1, 1) | {"prices": [{"constraint": {"start_date": "soon"}, "prices": {"input_mtok": 1}}]}),
    ],
    ids=lambda bad: repr(bad)[-30:],
)
def test_a_bad_table_is_refused_and_the_old_one_stays(update, capsys, bad):
    update(table(model("claude-new", 1, 10)))
    assert update(bad) == 1
    assert "The prices are as they were" in capsys.readouterr().err
    assert usd("claude-new") == 0.2


def test_a_later_release_goes_over_an_old_update(update):
    update(table(model("claude-haiku-4-5", 9, 9), model("claude-new", 1, 10)))
    stored = Path(update_path())
    stored.write_bytes(msgspec.json.encode(json.loads(stored.read_bytes()) | {"date": "2020", "over": "2020"}))
    assert (usd("claude-haiku-4-5"), usd("claude-new")) == (0.15, 0.2)


def test_a_damaged_update_is_named_and_left_out(update):
    update(table(model("claude-haiku-4-5", 9, 9)))
    os.truncate(update_path(), 40)
    assert usd("claude-haiku-4-5") == 0.15
    assert "damaged" in Prices(Config()).tables.label


def test_the_command_shows_rates_and_their_origin(capsys):
    assert main(["prices", "us.anthropic.claude-opus-5-6"]) == 0
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("4.40", "speed=fast", "Claude Code", bundled_table().date))
    assert main(["prices"]) == 0
    assert "gemini-2.5-pro" in capsys.readouterr().out
    assert main(["prices", "nobody-prices-this"]) == 1
