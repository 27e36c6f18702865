"""Messages, models, the parser and the event loop."""
