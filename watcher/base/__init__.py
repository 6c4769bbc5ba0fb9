"""Field types, templates, redaction, text and time. It knows nothing of probes."""
