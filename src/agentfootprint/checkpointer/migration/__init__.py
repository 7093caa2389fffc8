"""Converting between LangGraph's tables and ours. Nothing is deserialised, so no key is needed."""
