"""Converting one database thread by thread, while the application that uses it runs."""
