"""Metrics, and the report's tables and figures."""
