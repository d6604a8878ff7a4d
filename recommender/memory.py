"""Keeps a process from holding memory that it has freed. Importing this costs nothing."""

import ctypes
import platform

_M_ARENA_MAX = -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Let every thread reuse what another has freed. With a heap for each, a large run takes two thirds more."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_unused() -> None:
    """Hand freed memory back to the system, after a stage whose successor allocates it elsewhere."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
