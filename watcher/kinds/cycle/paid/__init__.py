"""Readers that cost money, such as a model that answers questions about a document."""
