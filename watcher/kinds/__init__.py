"""The kinds of probe. `table` lists them."""
