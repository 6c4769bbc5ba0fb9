"""SQL and Redis: transports whose drivers block, and so work in a thread."""
