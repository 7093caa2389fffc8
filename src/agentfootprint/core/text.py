"""Names from a store, made fit for JSON and spreadsheets."""


def valid_text(name: object) -> str:
    """`name` as valid Unicode, with stray bytes and lone surrogates spelled as escapes."""
    if isinstance(name, bytes):
        return name.decode(errors="backslashreplace")
    return str(name).encode(errors="backslashreplace").decode()


def spreadsheet_text(cell: str) -> str:
    """`cell`, marked with an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
