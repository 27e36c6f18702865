"""The frames that a schema registry's serialisers put around a record's value."""

from collections.abc import Sequence

from sluice.engine.schema.errors import MessageError

# No message begins with these bytes. Each comes with the size of its header, and its maker.
_FRAMES = {
    b"\x00": (5, "Schema Registry"),  # with a schema's number
    b"\x01": (17, "Schema Registry"),  # with its GUID
    b"\x03": (18, "AWS Glue Schema Registry"),  # with a byte for compression, and a UUID
}
_SCHEMA_HEADER = "__value_schema_id"  # Newer serialisers can put the frame here instead.


def unframed(value: bytes, headers: Sequence[tuple[str, bytes]]) -> bytes | MessageError:
    """The message in a value. Of the framed formats, only JSON can be read without its schema."""
    if headers and any(name == _SCHEMA_HEADER for name, _ in headers):
        size, maker = 0, "Schema Registry"
    elif frame := _FRAMES.get(value[:1]):
        size, maker = frame
    else:
        return value
    if len(value) < size:
        return value
    body = value[size:].strip()
    if body.startswith(b"{") and body.endswith(b"}"):
        return body
    return MessageError(
        "message",
        f"is framed for {maker}, and holds Avro, Protobuf or compressed data; "
        "write it with the JSON Schema serialiser, or as plain JSON or msgpack",
    )
