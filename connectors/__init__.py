"""The outside world: files, Kafka, dataset formats, HTTP and the command line."""
