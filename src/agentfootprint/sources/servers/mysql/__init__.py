"""MySQL and MariaDB databases, by URL."""
