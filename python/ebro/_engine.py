"""The engine that this process's tables share."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ebro import _native, _options
from ebro.errors import InvalidArgumentError

_engine = _native.make_engine(_options.Engine())

# That work may need the GIL, for credentials, so it cannot wait until the C library exits or forks.
atexit.register(_native.finish_background_work)
os.register_at_fork(before=_native.finish_background_work)


def configure(
    *,
    threads: int | None = None,
    memory_limit: int | None = None,
    spill_directory: _options.Path | None = None,
) -> None:
    """Set the resources of later writes, and of tables that are opened from now on.

    Concurrent calls share `memory_limit`.
    An option that is left out returns to its default: one thread for each core, a quarter of the
    machine's or cgroup's memory (in bytes), and the temporary directory. Warnings go to the
    logger "ebro".
    """
    global _engine
    directory = os.fspath(spill_directory or "")
    _engine = _native.make_engine(_options.Engine(threads or 0, memory_limit or 0, directory))


def _ask(provider: Callable[[], Any]) -> _options.Credentials | str:
    try:
        options = dict(provider())
        expires = options.pop("expires", None)
        if isinstance(expires, datetime):
            expires = expires.replace(tzinfo=expires.tzinfo or UTC).timestamp()
        given = {key: value for key, value in options.items() if value is not None}
        micros = None if expires is None else int(float(expires) * 1e6)
        return _options.Credentials(_options.text_values(given), micros)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def connect(storage_options: _options.StorageOptions | None) -> _options.Connection:
    options = {key: value for key, value in (storage_options or {}).items() if value is not None}
    provider = options.pop("credential_provider", None)
    if provider is not None and not callable(provider):
        raise InvalidArgumentError("credential_provider must be a function without arguments")
    catalog = options.pop("catalog", None)
    if catalog is not None and not hasattr(catalog, "_native_catalog"):
        raise InvalidArgumentError("the storage option catalog must be an ebro.Catalog")
    ask = None if provider is None else partial(_ask, provider)
    return _options.Connection(
        _engine, _options.text_values(options), ask, catalog and catalog._native_catalog
    )


def without_secrets(
    path: _options.Path, storage_options: _options.StorageOptions | None
) -> dict[str, Any]:
    if storage_options and (catalog := storage_options.get("catalog")):
        return {"catalog": catalog._pickled(with_secrets=False)}
    return _native.without_secrets(os.fsencode(path), connect(storage_options).storage_options)


def with_secrets(storage_options: _options.StorageOptions | None) -> dict[str, Any]:
    options = dict(storage_options or {})
    if catalog := options.get("catalog"):
        options["catalog"] = catalog._pickled(with_secrets=True)
    return options
