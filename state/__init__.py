"""What lasts: the journal, checkpoints, snapshot files and the snapshot registry."""
