"""From YAML files to validated settings, with errors that name file and line."""
