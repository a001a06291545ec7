"""The run folder: its files, its journal and its migrations. Nothing here imports Ray."""
