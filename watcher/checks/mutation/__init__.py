"""Making broken replies, with which the self-test shows that a check can fail."""
