"""The practice site: a small CMS with a real cache, pretend models, and faults to switch on."""
