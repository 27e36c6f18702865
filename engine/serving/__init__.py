"""Publishing snapshots, and the replicas that follow them."""
