"""Pure rules over time: slots, state, incidents, muting, notices and promises."""
