"""Readers with `delivered`, which count the webhooks or mails that one write causes."""
