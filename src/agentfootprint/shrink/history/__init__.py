"""Reading archived sessions as conversations, without restoring them or writing anything."""
