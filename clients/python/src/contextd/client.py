"""The connection. Make one for the process, and share it."""

import os
from collections.abc import Awaitable, Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import grpc
from contextd.errors import readable
from contextd.requests import request_for
from contextd.session import AsyncSession, Format, Session
from contextd.v1.service_pb2_grpc import ContextServiceStub
from google.protobuf.message import Message
from typing_extensions import Self


class _Client:
    # Either `grpc` or `grpc.aio`.
    _grpc: Any
    _reads_environment = True

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        timeout: float = 10,
        max_message_mb: int = 32,
    ) -> None:
        """The defaults are CONTEXTD_SERVER, CONTEXTD_API_KEY and, for TLS, CONTEXTD_CA_FILE.

        `timeout` is each call's deadline in seconds, retries included.
        """
        variables: Mapping[str, str] = os.environ if self._reads_environment else {}
        self.address = address or variables.get("CONTEXTD_SERVER") or "127.0.0.1:50051"
        key = (api_key or variables.get("CONTEXTD_API_KEY") or "").strip()
        self._settings = {"timeout": timeout, "metadata": (("authorization", f"Bearer {key}"),) if key else ()}
        if credentials is None and (authority := variables.get("CONTEXTD_CA_FILE")):
            credentials = grpc.ssl_channel_credentials(Path(authority).read_bytes())
        options = [
            ("grpc.service_config", resources.files("contextd").joinpath("service_config.json").read_text()),
            ("grpc.max_receive_message_length", max_message_mb << 20),
            ("grpc.max_reconnect_backoff_ms", 2000),
        ]
        if credentials is None:
            self._channel = self._grpc.insecure_channel(self.address, options)
        else:
            self._channel = self._grpc.secure_channel(self.address, credentials, options)
        self._stub = ContextServiceStub(self._channel)

    def _start(self, method: Message | str, fields: Mapping[str, Any]) -> Any:
        request = request_for(method, fields)
        return getattr(self._stub, request.DESCRIPTOR.name.removesuffix("Request"))(request, **self._settings)


class Client(_Client):
    _grpc = grpc

    def call(self, request: Message | str, values: Mapping[str, Any] | None = None, **fields: Any) -> Any:
        """Calls an RPC by its name, with its fields as a dict or as keywords; or the one that takes this request."""
        with readable(self.address):
            return self._start(request, {**(values or {}), **fields})

    def session(
        self,
        user_id: str,
        session_id: str,
        *,
        agent_id: str = "",
        model: str = "",
        format: Format = "openai_chat",
        summarise: Callable[..., Any] | None = None,
    ) -> Session:
        return Session(self.call, user_id, session_id, agent_id, model, format, summarise)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncClient(_Client):
    """As Client. Make it inside the event loop that will use it."""

    _grpc = grpc.aio

    async def call(self, request: Message | str, values: Mapping[str, Any] | None = None, **fields: Any) -> Any:
        with readable(self.address):
            return await self._start(request, {**(values or {}), **fields})

    def session(
        self,
        user_id: str,
        session_id: str,
        *,
        agent_id: str = "",
        model: str = "",
        format: Format = "openai_chat",
        summarise: Callable[..., Awaitable[Any]] | None = None,
    ) -> AsyncSession:
        return AsyncSession(self.call, user_id, session_id, agent_id, model, format, summarise)

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
