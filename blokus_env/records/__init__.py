"""Game records in the `.blksgf` format and as contest codes, and arrays for learning from them."""

from blokus_env.records.codes import to_codes
from blokus_env.records.errors import RecordError
from blokus_env.records.examples import Examples
from blokus_env.records.files import (
    load_before,
    load_record,
    read_record,
    save_record,
    write_record,
)
from blokus_env.records.folders import find_records
from blokus_env.records.loading import load_examples
from blokus_env.records.node import Node
from blokus_env.records.record import Record

__all__ = [
    "Examples",
    "Node",
    "Record",
    "RecordError",
    "find_records",
    "load_before",
    "load_examples",
    "load_record",
    "read_record",
    "save_record",
    "to_codes",
    "write_record",
]
