"""Many documents: a set mix of labels, shards, resumable output and the copy guard. It imports no torch itself."""

from ladida.bulk.job import Job

__all__ = ["Job"]
