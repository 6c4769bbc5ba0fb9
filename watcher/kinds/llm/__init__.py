"""What the kinds that send a prompt share: their settings, their budget and their one judge."""
