"""A stream's head and tail, in constant memory."""

import codecs

_MARKER = "\n[… {:,} bytes left out …]\n"
_MARKER_BYTES = 48


class Output:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self._head += data[: self._limit - len(self._head)]
        self._tail += data[-self._limit :]
        del self._tail[: -self._limit]

    def text(self) -> str:
        if self._size <= self._limit:
            return self._head.decode(errors="replace")
        half = max((self._limit - _MARKER_BYTES) // 2, 1)
        head = self._head[:half].decode(errors="ignore")
        tail = self._tail[-half:].decode(errors="ignore")
        return head + _MARKER.format(self._size - 2 * half) + tail


class Unread:
    """What has come since it was last taken. A character is never split between two takes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._output = Output(limit)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def add(self, data: bytes) -> None:
        self._output.add(self._decoder.decode(data).encode())

    def take(self) -> str:
        taken, self._output = self._output, Output(self._limit)
        return taken.text()
