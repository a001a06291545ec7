"""N-gram matches, and the report's tables and figures."""
