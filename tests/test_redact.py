"""Redaction. Every secret here is made up at run time."""

import json
import string
import time

import pytest

from agenteye.engine.redact import MASK, RULES, Redactor, visible
from tests.hostile import made_up

BODY, CAPITALS = made_up(40), made_up(16, string.ascii_uppercase)
PREFIXES = ("sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "glpat-", "AIza", "ya29.", "xoxb-", "sk_live_")
TOKENS = [
    *(prefix + BODY for prefix in (*PREFIXES, "whsec_", "npm_", "hf_", "gsk_", "xai-", "pypi-Ag", "dop_v1_")),
    "AKIA" + CAPITALS,
    ".".join(["eyJ" + BODY, "eyJ" + BODY, BODY]),
    ".".join(["SG", BODY[:22], BODY]),
]
PHRASES = [
    "Authorization: Bearer {}",
    "authorization: Basic {}==",
    "Authorization: {}",
    "Cookie: session={}; theme=dark",
    "postgres://ann:{}@db/shop",
    "redis://:{}@cache",
    "password={}",
    "DB_PASSWORD: '{} and more'",
    "mysql --password {}",
    "mysql -u root -p{}",
    "curl -s -u ann:{} localhost",
    "sshpass -p '{}' ssh host",
    "export AWS_SECRET_ACCESS_KEY={}",
    "OPENAI_KEY={}",
    'apiKey: "{}"',
    '{{"client_secret": "{}"}}',
    "x-api-key: {}",
    "deploy --auth-token {}",
    "/v1/models?key={}&page=2",
    "/blob?sv=1&X-Amz-Signature={}",
    "hooks.slack.com/services/T0/B0/{}",
    "-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN " + "PRIVATE KEY-----\n{}",
]
SECRETS = TOKENS + [phrase.format(BODY) for phrase in PHRASES]
ORDINARY = [
    "task-runner-main",
    "risk-assessment-2026-Q1 disk-usage-report-V2 sk-learn",
    'input_tokens: 123456789, "max_tokens": 40000000, total_token=12345678',
    "the bearer of bad news has no password",
    "password=$DB_PASSWORD token=${TOKEN}",
    "PWD=/home/ann https://example.com:8080/a@b",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 by ann@example.com",
    "sorted(rows, key=lambda row: row.primary_key) Asia/Tokyo",
    "mysql --port 3306; mkdir -p some/folder",
]


def is_clean(text):
    return MASK in text and BODY[:10] not in text and CAPITALS not in text


@pytest.mark.parametrize("secret", SECRETS, ids=range(len(SECRETS)))
def test_a_secret_goes_wherever_it_stands(secret):
    redactor, filler = Redactor(), "a line of ordinary words\n" * 40
    for text in (secret, f"said\n{secret}", f"{filler}{secret}\n{filler}", f"İ{filler}{secret}", f"\x1b[2J{secret}"):
        for form in (text, json.dumps({"output": text})):
            safe = redactor.redact(form)
            assert is_clean(safe)
            assert redactor.redact(safe) == safe
            assert is_clean(redactor.block(form))
            assert is_clean(json.dumps(redactor.value([{form: form}])))


@pytest.mark.parametrize("secret", TOKENS, ids=range(len(TOKENS)))
def test_neither_a_cut_nor_a_colour_lets_part_of_one_through(secret):
    redactor = Redactor()
    highlighted = f"{secret[:2]}\x1b[1;31m\x1b[K{secret[2:]}"
    assert all(is_clean(redactor.line(form)) for form in (highlighted, json.dumps(highlighted), repr(highlighted)))
    for lead in range(0, 130, 7):
        line = redactor.line(f"{'x' * lead} " + f"{secret} " * 20, 100)
        assert len(line) <= 100
        assert BODY[:4] not in line


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert Redactor().line(text) == text


def test_named_fields():
    hidden = {"password": 1234, "apiKey": "short", "credentials": {"user": "ann"}, "Set-Cookie": ["a=b"]}
    kept = {"input_tokens": 5, "token": 7, "secret": True, "key": "colour", "passphrase": "", "value": "red"}
    assert Redactor().value(hidden | kept) == dict.fromkeys(hidden, MASK) | kept
    assert Redactor().value([{"name": "API_KEY", "value": "short"}]) == [{"name": "API_KEY", "value": MASK}]


def test_the_users_rules_and_the_hit_counts():
    redactor = Redactor({"ticket": r"T-\d{4}", "badge": r"badge (?P<secret>\d+)", "nothing": "z*"})
    assert redactor.redact(f"T-1234, T-5678, badge 99, {TOKENS[0]}") == f"{MASK}, {MASK}, badge {MASK}, {MASK}"
    assert redactor.hits == {"ticket": 2, "badge": 1, "API key": 1}


def test_control_codes_become_visible():
    text = "a\x1b]0;x\x07\x9b\u202e\ud800\r\n\tb\rc"
    assert visible(text) == r"a\x1b]0;x\x07\x9b\u202e\ud800\r\n\tb\rc"
    assert Redactor().value(text) == r"a\x1b]0;x\x07\x9b\u202e\ud800" + "\r\n\tb\\rc"
    assert Redactor().block("a\r\nb\rc") == "a\nb\\rc"


def test_deep_nesting_is_cut():
    assert "too deep" in json.dumps(Redactor().value(json.loads("[" * 500 + "]" * 500)))


def test_the_work_grows_in_step_with_the_text():
    def cost(text):
        began = time.thread_time()
        Redactor().redact(text)
        return time.thread_time() - began

    hints = [hint for rule in RULES for hint in rule.hints]
    for unit in (*hints, "eyJ", "eyJaaaaaaaaa.", "password='", 'token:"', "://a:", "cookie:a", "--", "mysql ", "sk-a"):
        for build in (lambda n, unit=unit: unit * n, lambda n, unit=unit: f"{unit}{'a' * 5 * n}"):
            cost(build(10))
            assert cost(build(4000)) < 30 * cost(build(500)) + 0.02, unit
