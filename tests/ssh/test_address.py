"""Which arguments name a host, and how ssh is called for them."""

import pytest

from agenteye.engine.config import Config
from agenteye.engine.errors import UsageError
from agenteye.engine.sources.resolve import resolve_sources
from agenteye.engine.sources.ssh.address import Target, parse_address
from agenteye.engine.sources.ssh.client import Client, cause_among, wants_login


@pytest.mark.parametrize(
    ("argument", "target", "path"),
    [
        ("gpu1:~/.claude", Target("gpu1"), "~/.claude"),
        ("gpu1:", Target("gpu1"), ""),
        ("me@gpu1:runs/a:b@c", Target("gpu1", "me"), "runs/a:b@c"),
        ("me@corp@gpu1:/x", Target("gpu1", "me@corp"), "/x"),
        ("gpu1:2222", Target("gpu1"), "2222"),
        ("[::1]:/x", Target("::1"), "/x"),
        ("ssh://me@build:2222/srv/runs", Target("build", "me", 2222), "/srv/runs"),
        ("ssh://build/~/runs", Target("build"), "~/runs"),
        ("ssh://[fe80::1]:22", Target("fe80::1", "", 22), ""),
    ],
)
def test_an_address_is_read_and_can_be_written_again(argument, target, path):
    assert parse_address(argument) == (target, path) == parse_address(target.place(path))


@pytest.mark.parametrize("argument", ["runs", "./a:b", "/tmp/a:b", "logs/12:30.log"])
def test_a_colon_after_a_slash_is_local(argument):
    assert parse_address(argument) is None


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("-oProxyCommand=x:/y", "cannot start with '-'"),
        ("me@-host:/y", "cannot start with '-'"),
        ("ssh://-host/y", "cannot start with '-'"),
        ("-me@host:/y", "cannot start with '-'"),
        ("a b:/y", "not a valid"),
        ("$(x):/y", "not a valid"),
        (":/y", "not a valid"),
        ("ssh://host:0/y", "port"),
        ("ssh://host:ssh/y", "port"),
        ("https://host/y", "only kind of URL"),
    ],
)
def test_a_bad_address_is_refused(argument, words):
    with pytest.raises(UsageError, match=words):
        resolve_sources([argument], Config())


def test_one_source_for_each_target_and_a_local_path_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here:now").mkdir()
    config = Config(groups={"farm": ["a:/y", "me@a:/x", "ssh://a:2222/x"]})
    sources = resolve_sources(["a:/x", "here:now", "here:n*", "@farm", "ssh://a/x"], config)
    assert [source.host for source in sources] == ["", "a", "me@a", "a:2222"]
    assert sources[1].places == ["a:/x", "a:/y"]


def test_the_command_holds_no_path_and_relaxes_no_host_key_check():
    command = Client("ssh -F 'my config'", Target("gpu1", "me", 2222)).command(prompts=False)
    assert command[:3] == ["ssh", "-F", "my config"]
    assert command[-5:] == ["-p", "2222", "--", "me@gpu1", "exec sh -s agenteye"]
    assert not any("HostKey" in word or "KnownHosts" in word for word in command)


@pytest.mark.parametrize("command", ["ssh -F 'open", " "])
def test_a_bad_ssh_command_is_a_usage_error(command):
    with pytest.raises(UsageError, match="ssh command"):
        resolve_sources(["a:"], Config(ssh_command=command))


def test_the_cause_is_picked_from_among_banners():
    unknown = "ssh: Could not resolve hostname gpu9: Name or service not known"
    assert cause_among(["Welcome!", unknown, "Goodbye"]) == unknown
    assert not wants_login(unknown)
