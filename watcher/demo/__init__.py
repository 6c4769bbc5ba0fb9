"""The practice site: a small CMS with a real cache and faults that can be switched on."""
