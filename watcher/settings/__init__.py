"""What a user declares: probes, steps, targets, schedules and controls."""
