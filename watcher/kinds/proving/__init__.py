"""What kinds share to show that their checks can fail: defects and controls."""
