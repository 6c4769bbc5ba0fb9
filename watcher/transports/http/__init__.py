"""HTTP: requests, connections and credentials."""
