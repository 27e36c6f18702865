"""The event loop, and what it needs of sources and sinks."""
