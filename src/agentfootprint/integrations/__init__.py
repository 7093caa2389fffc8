"""Plug-ins for pytest and Inspect AI. Their hosts load them always, so they import little."""
