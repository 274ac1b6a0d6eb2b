"""Read a file, data frame or query result as a `Dataset`."""

from manycast.readers.dataset import read_dataset
from manycast.readers.summary import describe_dataset, to_long_table

__all__ = ["describe_dataset", "read_dataset", "to_long_table"]
