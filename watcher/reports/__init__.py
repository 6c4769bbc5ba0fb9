"""What is read from the store and the config, for people and for Prometheus."""
