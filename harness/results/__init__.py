"""The run folder, and all that is made from it. Nothing here imports Ray."""
