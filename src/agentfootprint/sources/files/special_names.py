"""Files that only their names can identify: shared caches, and credentials that we never open."""

import re

_CACHE = re.compile(
    r"(^|/)(__pycache__|data-gym-cache|tiktoken_cache|nltk_data|\.npm|node-compile-cache"
    r"|(\.cache|Library/Caches)/(pip|uv|huggingface|torch|tiktoken|llama_index|chroma/onnx_models)"
    r"|AppData/Local/((pip|uv)/[Cc]ache|llama_index)"
    r")/"
)
_CREDENTIAL = re.compile(
    r"(^|/)(auth\.json|\.credentials\.json|oauth_creds\.json|mcp-oauth-tokens\.json|secrets\.json"
    r"|mcp-auth\.json|providers\.json|agent_settings\.json"
    r"|\.env(\.[\w.]+)?|\.netrc|\.pgpass|\.git-credentials|\.aws/credentials"
    r"|id_(rsa|ecdsa|ed25519))$"
)


def is_shared_cache(name: str) -> bool:
    """Whether the file is in a cache that many programs share, and so is not the agent's."""
    return bool(_CACHE.search(name))


def is_credential_file(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))
