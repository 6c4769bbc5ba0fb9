"""The operations review: `figures.build` reads a period, and `formats.render` writes it out."""
