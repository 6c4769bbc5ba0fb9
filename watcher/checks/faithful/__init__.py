"""`expect.faithful`: checks of a translation or a rewrite against its source."""
