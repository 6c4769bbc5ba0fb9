"""The command transport."""
