"""The classes that can be rows: dataclasses, NamedTuples, attrs classes and Pydantic models."""

from __future__ import annotations

import dataclasses
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Annotated, Any, get_type_hints, is_typeddict

from ebro._lazy import if_imported


@dataclasses.dataclass(frozen=True, eq=False)
class Field:
    name: str
    hint: Any  # Text, if it names something that cannot be found.
    has_default: bool
    argument: str | None  # What the constructor calls it, if it takes it.
    is_positional: bool = False


def _is_pydantic(kind: type) -> bool:
    pydantic = if_imported("pydantic")
    return pydantic is not None and issubclass(kind, pydantic.BaseModel)


def is_model(kind: object) -> bool:
    return isinstance(kind, type) and (
        dataclasses.is_dataclass(kind)
        or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
        or hasattr(kind, "__attrs_attrs__")
        or _is_pydantic(kind)
    )


def _hint(model: type, name: str, otherwise: Any = Any) -> Any:
    """Each is resolved by itself, so that one which cannot be does not hide the rest."""
    for owner in model.__mro__:
        if name in (written := getattr(owner, "__annotations__", {})):
            alone = type("", (), {"__annotations__": {name: written[name]}})
            visible = {**vars(sys.modules[owner.__module__]), owner.__name__: owner}
            try:
                return get_type_hints(alone, visible, dict(vars(owner)) | visible, True)[name]
            except NameError:
                return str(written[name])
    return otherwise


def _fields(model: Any) -> Iterator[Field]:
    if _is_pydantic(model):
        for name, info in model.model_fields.items():
            yield Field(name, Annotated[info.annotation, info], not info.is_required(), name)
    elif dataclasses.is_dataclass(model) and isinstance(model, type):
        # An InitVar takes a place among the arguments, and is no field.
        is_plain = len(dataclasses.fields(model)) == len(model.__dataclass_fields__)
        for it in dataclasses.fields(model):
            is_required = it.default is it.default_factory is dataclasses.MISSING
            argument = it.name if it.init else None
            is_positional = is_plain and it.init and not it.kw_only
            yield Field(it.name, _hint(model, it.name), not is_required, argument, is_positional)
    elif hasattr(model, "__attrs_attrs__"):
        for it in model.__attrs_attrs__:
            has_default = it.default is not sys.modules["attr"].NOTHING
            hint = _hint(model, it.name, it.type or Any)
            argument = it.alias if it.init else None
            yield Field(it.name, hint, has_default, argument, it.init and not it.kw_only)
    elif is_typeddict(model):
        for name in model.__annotations__:
            yield Field(name, _hint(model, name), False, name)
    else:
        for name in model._fields:
            yield Field(name, _hint(model, name), name in model._field_defaults, name, True)


@lru_cache(maxsize=256)
def fields_of(model: type) -> tuple[Field, ...]:
    return tuple(_fields(model))


def _only_sets_frozen_fields(model: Any) -> bool:
    options = vars(model).get("__dataclass_params__")
    if not (options and options.frozen and options.init) or hasattr(model, "__post_init__"):
        return False
    is_generated = model.__init__.__code__.co_filename == "<string>"
    plain_new: object = object.__new__
    return bool(is_generated and type(model) is type and model.__new__ is plain_new)


def _set_by_column(model: type, columns: Mapping[Field, Sequence[Any]]) -> Iterator[Any]:
    """What a frozen dataclass's constructor does, in under half the time."""
    made: list[Any] = list(map(object.__new__, repeat(model, len(next(iter(columns.values()))))))
    for field, values in columns.items():
        deque(map(object.__setattr__, made, repeat(field.name), values), maxlen=0)
    return iter(made)


def construct(model: Any, columns: Mapping[Field, Sequence[Any]]) -> Iterator[Any]:
    """An instance for each row. The fields that are left out get their defaults."""
    if len(columns) == len(fields_of(model)) and all(it.is_positional for it in columns):
        if _only_sets_frozen_fields(model):
            return _set_by_column(model, columns)
        return map(model, *columns.values(), strict=True)

    arguments = [it.argument for it in columns]
    is_pydantic = _is_pydantic(model)

    def one(*values: Any) -> Any:
        given: dict[Any, Any] = dict(zip(arguments, values, strict=True))
        if is_pydantic:
            return model.model_validate(given, by_alias=False, by_name=True)
        if None not in given:
            return model(**given)
        del given[None]
        made = model(**given)
        for field, value in zip(columns, values, strict=True):
            if field.argument is None:
                object.__setattr__(made, field.name, value)
        return made

    return map(one, *columns.values(), strict=True)
