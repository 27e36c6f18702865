"""Model-written records in the shape of Deepgram's live messages."""


def piece(text, start=0.0, *, last=False, call="a", channel=0, **keys):
    words = [{"word": word, "start": start, "end": start + 1} for word in text.split()]
    return {
        "type": "Results",
        "channel_index": [channel, 2],
        "start": start,
        "duration": 1.5,
        "is_final": True,
        "speech_final": last,
        "channel": {"alternatives": [{"transcript": text, "confidence": 0.5, "words": words}]},
        "metadata": {"request_id": call},
        **keys,
    }


def utterance_end(time, channel=0):
    return {"type": "UtteranceEnd", "channel": [channel, 2], "last_word_end": time}
