"""The first released format, from which every migration starts.

It builds nothing: a new database is made from `tables.py`, in the current format.
"""

revision = "0008"
down_revision = None
