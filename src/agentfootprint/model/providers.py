"""The makers of model APIs, with the variables that their SDKs read, and the providers we know."""

from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Maker:
    """A company that defines wire formats. Other providers may speak them too."""

    url_variable: str
    key_variables: tuple[str, ...]
    """The usual one comes first."""


OPENAI = Maker("OPENAI_BASE_URL", ("OPENAI_API_KEY",))
ANTHROPIC = Maker("ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
GOOGLE = Maker("GOOGLE_GEMINI_BASE_URL", ("GEMINI_API_KEY", "GOOGLE_API_KEY"))
MAKERS = (OPENAI, ANTHROPIC, GOOGLE)


@dataclass(frozen=True)
class Provider:
    """A host that serves models."""

    key_variables: tuple[str, ...]
    speaks: tuple[Maker, ...]
    """The makers of whose formats it takes at least one."""


_PROVIDERS = {
    "api.openai.com": Provider(OPENAI.key_variables, (OPENAI,)),
    "api.anthropic.com": Provider(ANTHROPIC.key_variables, (ANTHROPIC, OPENAI)),
    "generativelanguage.googleapis.com": Provider(GOOGLE.key_variables, (GOOGLE, OPENAI)),
    "openrouter.ai": Provider(("OPENROUTER_API_KEY",), (OPENAI, ANTHROPIC)),
    "api.deepseek.com": Provider(("DEEPSEEK_API_KEY",), (OPENAI, ANTHROPIC)),
}


def known_provider(base_url: str) -> Provider | None:
    """The provider at this address. Without TLS, anyone could answer to its name."""
    address = urlsplit(base_url)
    return _PROVIDERS.get(address.hostname or "") if address.scheme == "https" else None


def may_speak(base_url: str, maker: Maker) -> bool:
    """False only where the provider is known to take none of the maker's formats."""
    provider = known_provider(base_url)
    return provider is None or maker in provider.speaks
