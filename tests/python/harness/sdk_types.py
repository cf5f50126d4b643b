"""Checks a request against an SDK's TypedDicts. Pydantic would skip their Iterables and allow unknown keys."""

import collections.abc
import functools
import types
import typing

import typing_extensions as tx


@functools.cache
def members(hint):
    hints = tx.get_type_hints(hint, include_extras=True)
    return hints, {name for name, each in hints.items() if tx.get_origin(each) is tx.Required}


def fault(value, hint, path="$"):
    """What keeps `value` from being a `hint`, or None."""
    origin, arguments = tx.get_origin(hint), tx.get_args(hint)
    if origin in (tx.Required, tx.NotRequired, tx.Annotated):
        return fault(value, arguments[0], path)
    if origin in (typing.Union, types.UnionType):
        faults = []
        for option in arguments:
            if (found := fault(value, option, path)) is None:
                return None
            faults.append(found)
        return max(faults, key=lambda text: text.index(": "))
    if origin in (typing.Literal, tx.Literal):
        return None if value in arguments else f"{path}: is not one of {arguments}"
    if tx.is_typeddict(hint):
        if not isinstance(value, dict):
            return f"{path}: is not an object"
        hints, required = members(hint)
        if wrong := (value.keys() - hints.keys()) | (required - value.keys()):
            return f"{path}: {sorted(wrong)} unknown or missing in {hint.__name__}"
        return next(filter(None, (fault(each, hints[name], f"{path}.{name}") for name, each in value.items())), None)
    if origin in (dict, collections.abc.Mapping):
        return None if isinstance(value, dict) else f"{path}: is not an object"
    if origin is not None:
        if not isinstance(value, list):
            return f"{path}: is not an array"
        return next(filter(None, (fault(each, arguments[0], f"{path}[{i}]") for i, each in enumerate(value))), None)
    return None if isinstance(value, int | float if hint is float else hint) else f"{path}: is not a {hint}"
