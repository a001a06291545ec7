"""Statistics, tables and the page, made from run folders. Nothing here imports Ray."""
