"""Models to and from stored data: snapshots, checkpoints and the journal."""
