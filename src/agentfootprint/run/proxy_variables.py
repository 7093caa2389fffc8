"""The variables that send a command's model calls to the recording proxy."""

from collections.abc import Mapping

from agentfootprint.model.api_keys import PLACEHOLDER_KEY, without_key
from agentfootprint.model.providers import ANTHROPIC, GOOGLE, Maker, known_provider, may_speak
from agentfootprint.model.upstream import Upstream

_OPENAI_URL_VARIABLES = (
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "OPENROUTER_API_BASE",
    "OPENROUTER_BASE_URL",
    "FOOTPRINT_BASE_URL",
)


def variables_for_proxy(
    proxy_url: str, upstream: Upstream, variables: Mapping[str, str]
) -> dict[str, str]:
    """The same variables, with the proxy for the provider and a stand-in for its key."""
    key = upstream.read_key()
    unproxied_hosts = variables.get("no_proxy") or variables.get("NO_PROXY") or ""
    if unproxied_hosts != "*":
        unproxied_hosts = f"{unproxied_hosts},127.0.0.1".lstrip(",")
    changed = {
        "OPENAI_API_KEY": PLACEHOLDER_KEY,  # Clients will not start without one.
        **{name: without_key(value, key) for name, value in variables.items()},
        **dict.fromkeys(_OPENAI_URL_VARIABLES, f"{proxy_url}/v1"),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), unproxied_hosts),
    }
    for maker in (ANTHROPIC, GOOGLE):
        if _is_second_provider(maker, upstream, changed):
            continue
        changed[maker.url_variable] = proxy_url  # Their SDKs add the API's version themselves.
        if may_speak(upstream.base_url, maker) and not any(map(changed.get, maker.key_variables)):
            changed[maker.key_variables[0]] = PLACEHOLDER_KEY
    return changed


def _is_second_provider(maker: Maker, upstream: Upstream, variables: Mapping[str, str]) -> bool:
    """Whether the command has a key for this maker's SDK that is not meant for `upstream`.

    It may then call both providers, and the proxy must not lead both kinds of call to one.
    """
    provider = known_provider(upstream.base_url)
    is_the_maker = provider is not None and provider.key_variables == maker.key_variables
    is_its_address = variables.get(maker.url_variable, "").rstrip("/") == upstream.base_url.rstrip(
        "/"
    )
    keys = {variables.get(name) for name in maker.key_variables} - {None, ""}
    return bool(keys) and PLACEHOLDER_KEY not in keys and not (is_the_maker or is_its_address)
