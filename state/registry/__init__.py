"""Published snapshots, in a folder or a bucket."""
