"""Requests from plain values."""

from collections.abc import Mapping
from typing import Any

from contextd.v1 import service_pb2
from google.protobuf import message_factory
from google.protobuf.message import Message

_METHODS = service_pb2.DESCRIPTOR.services_by_name["ContextService"].methods_by_name


def _value(field: Any, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_value(field, each) for each in value]
    if field.enum_type and isinstance(value, str):
        names = field.enum_type.values_by_name
        full = field.enum_type.values[0].name.removesuffix("UNSPECIFIED") + value.upper()
        if value not in names and full not in names:
            raise ValueError(f"{field.name}: {value!r} is none of {', '.join(names)}")
        return value if value in names else full
    if isinstance(value, Mapping) and field.message_type and not field.message_type.GetOptions().map_entry:
        return spelled_out(field.message_type, value)
    if isinstance(value, Mapping) and field.message_type:
        return {key: _value(field.message_type.fields_by_name["value"], each) for key, each in value.items()}
    return value


def spelled_out(kind: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """With each enum's value in full, such as RECALL_MODE_ALWAYS for "always". `kind` is a message's descriptor."""
    known = kind.fields_by_name
    return {name: _value(known[name], value) if name in known else value for name, value in fields.items()}


def request_for(method: Message | str, fields: Mapping[str, Any]) -> Message:
    if isinstance(method, Message) and not fields:
        return method
    if not isinstance(method, str):
        raise TypeError(
            "name the RPC first, as in call('PutMemory', {'user_id': 'ann', ...}), or pass only its request"
        )
    if method not in _METHODS:
        raise ValueError(f"{method!r} is none of the RPCs: {', '.join(sorted(_METHODS))}")
    kind = _METHODS[method].input_type
    request: Message = message_factory.GetMessageClass(kind)(**spelled_out(kind, fields))
    return request
