"""gRPC's errors, made readable."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc


class ContextdError(Exception):
    """A call that failed. `message` is the server's own, which names the cause and the fix."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


@contextmanager
def readable(address: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        message = error.details() or ""
        if error.code() in (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.UNAVAILABLE):
            message = f"no answer from contextd at {address}: {message}"
        raise ContextdError(error.code(), message) from None
