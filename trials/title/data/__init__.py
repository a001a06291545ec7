"""From Amazon-M2's files to sessions, a catalogue and tokens."""
