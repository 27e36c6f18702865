"""Apache Kafka sources and sinks. `address` and `options` import without kafka-python."""
