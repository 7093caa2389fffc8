"""Names from a store, made fit for JSON."""


def valid_text(name: object) -> str:
    """`name` as valid Unicode, with stray bytes and lone surrogates spelled as escapes."""
    if isinstance(name, bytes):
        return name.decode(errors="backslashreplace")
    return str(name).encode(errors="backslashreplace").decode()
