"""State that must not cross fork(): threads, locks and connections."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class ProcessLocal(Generic[T]):
    """Calls `create` once in each process.

    A child keeps its parent's value referenced, so that no finalizer closes the parent's sockets.
    Compares process ids, because servers that fork in C, such as uWSGI, skip Python's fork hooks.
    """

    def __init__(self, create: Callable[[], T]) -> None:
        self._create = create
        self._values: dict[int, T] = {}
        self._locks: dict[int, threading.Lock] = {}

    def get_or_create(self) -> T:
        process_id = os.getpid()
        if process_id not in self._values:
            with self._locks.setdefault(process_id, threading.Lock()):
                if process_id not in self._values:
                    self._values[process_id] = self._create()
        return self._values[process_id]

    def get_if_created(self) -> T | None:
        return self._values.get(os.getpid())
