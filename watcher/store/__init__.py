"""The database. It keeps to SQL that SQLite and PostgreSQL share, except in `database`."""
