"""Kernels and threads. casa shares the `codebook` leaf's compiler options and thread pool."""

from codebook.compute import in_threads, inlined, kernel, streamed, thread_count

__all__ = ["in_threads", "inlined", "kernel", "streamed", "thread_count"]
