"""Redis addresses and key names, without a server."""

import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentfootprint.core.errors import UsageError
from agentfootprint.sources.servers.redis.address import parse_address
from agentfootprint.sources.servers.redis.patterns import outline_of, patterns_of
from agentfootprint.sources.servers.redis.savers import saver_keys_of

ID = "1f0a6a2c-7b1e-6c3a-8001-5d2f6f0e9a11"


def patterns(keys):
    return set(patterns_of(outline_of(key.encode()) for key in keys).values())


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("redis://cache", "redis://cache:6379/0"),
        (" REDIS://me:hunter2@cache:7/3/ \n", "redis://me@cache:7/3"),
        ("valkey://:hun@ter2@[::1]?db=2&decode_responses=True", "valkey://[::1]:6379/2"),
        ("rediss://cache?password=hunter2&ssl_password=hunter2", "rediss://cache:6379/0"),
        ("redis+unix://:hunter2@/run/redis.sock?db=1", "redis+unix:///run/redis.sock?db=1"),
    ],
)
def test_a_name_has_no_secret_and_names_the_same_database(url, name):
    address = parse_address(url)
    assert address.name == parse_address(name).name == name
    assert "ter2" not in repr(address)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hun/ter2@cache",
        "redis://me:12/ter2@cache",
        "redis://me:12?ter2@cache",
        "redis://me:12?ter2=x@cache",
        "redis://me:12#ter2@cache",
        "redis://:ter2@cache/zero",
        "redis://:ter2@cache?socket_timeout=nan",
        "redis+sentinel://:ter2@cache",
        "redis://",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    with pytest.raises(UsageError) as refusal:
        parse_address(url)
    assert "ter2" not in str(refusal.value)


def test_ids_addresses_and_tokens_are_collapsed():
    keys = [f"user:{number}:cart" for number in range(3)]
    keys += [f"app:v2:chatHistory:{uuid.uuid4()}:7", "login:ann@example.com", "jobs", ""]
    keys += ["token:XkQzRtYwPLmnBvCx", "token:" + "q" * 32]
    assert patterns(keys) == {
        "user:*:cart",
        "app:v2:chatHistory:*",
        "login:*",
        "jobs",
        '""',
        "token:*",
    }


def test_many_words_in_one_place_are_names():
    assert patterns(f"user:{word(n)}:cart" for n in range(100)) == {"user:*:cart"}


def test_the_number_of_patterns_is_bounded():
    keys = (":".join(word(n // 20**place % 20) for place in range(3)) for n in range(8000))
    assert patterns(keys) == {f"{word(n)}:*" for n in range(20)}


@settings(max_examples=50)
@given(st.binary())
def test_any_key_has_a_printable_pattern(key):
    (pattern,) = patterns_of([outline_of(key)]).values()
    assert pattern.isascii() and pattern.isprintable()


@pytest.mark.parametrize("thread", ["t", "acme:ann", f"a:b:{ID}", "cp:é\n"])
@pytest.mark.parametrize("namespace", ["", f"inner:{ID}", f"inner:{ID}|1|deep:{ID}"])
@pytest.mark.parametrize(
    "template", ["lg:cp:{}:{}:" + ID, "my:app:blob:{}:{}:branch:to:x:3", "writes:{{{}}}:{}:" + ID]
)
def test_a_thread_is_told_from_its_namespace(thread, namespace, template):
    key = template.format(thread, namespace).encode()
    cells = saver_keys_of(key, "string")[0].cells_in(key)
    assert (cells["thread_id"].decode(), cells["checkpoint_ns"].decode()) == (thread, namespace)
