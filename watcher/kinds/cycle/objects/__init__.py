"""Clean-up: the record of each object, the rules for it, and the driver that obeys them."""
