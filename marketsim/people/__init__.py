"""Who trades: people generated from a catalogue or read from a file, and the tier that each gets in each market."""
