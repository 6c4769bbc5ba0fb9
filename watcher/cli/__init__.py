"""The command line: a module for each command in `main.COMMANDS`, and what they share."""
