"""The schemes of a target's `auth`."""
