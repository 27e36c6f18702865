"""Sources on this machine: JSON Lines files, growing logs, pipes and datasets."""
