"""The SQL transport, with a module for each database."""
