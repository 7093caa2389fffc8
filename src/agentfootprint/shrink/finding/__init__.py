"""`find`: a search of stores and archives. It lies here because it reads what prunes keep."""
