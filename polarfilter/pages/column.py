"""One column of some rows, between reading and writing."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from polarfilter.kernels.compiler import compiled
from polarfilter.pages import kernels
from polarfilter.pages.kernels import Ints
from polarfilter.pages.schema import Leaf
from polarfilter.pages.values import Values, ints

SAMPLE = 4096


@dataclass
class Column:
    """A code for each row, and the values that the codes stand for.

    A code from 0 up is a place in `values`. A null is negative: its definition level, less that of a value. `unique`
    says that no value is listed twice, as in a dictionary.
    """

    leaf: Leaf
    codes: Ints
    values: Values
    unique: bool
    has_nulls: bool = True  # or may have

    def to_arrow(self, dtype: pa.DataType) -> pa.Array:
        """The rows in a type whose values are those stored, bit for bit. For byte arrays that is a type of views."""
        if not len(self.values):
            return pa.nulls(len(self.codes), dtype)
        items, *data = self.values.buffers()
        width = len(items) // len(self.values)
        expanded = ints(width * len(self.codes))
        compiled(kernels.expand)(items, width, self.codes, expanded)
        validity = pa.py_buffer(np.packbits(self.codes >= 0, bitorder="little")) if self.has_nulls else None
        return pa.Array.from_buffers(dtype, len(self.codes), [validity, *map(pa.py_buffer, (expanded, *data))])

    def choose(self, rows: Ints) -> tuple[Ints, Ints]:
        """New codes for these rows, and the place in `values` of what each new code stands for.

        Only the values that these rows use are listed, in the order of use, so nothing tells of any other row.
        """
        max_level = self.leaf.max_level
        codes, used = ints(len(rows)), ints(min(len(rows), len(self.values)))
        count = compiled(kernels.renumber)(self.codes, rows, max_level, ints(len(self.values) + max_level), codes, used)
        return codes, used[:count]

    def deduplicated(self) -> Column:
        """The same rows, with each value listed once."""
        values, places = self.values.distinct()
        return replace(self, codes=looked_up(places, self.codes), values=values, unique=True)

    def compacted(self) -> Column:
        """Deduplicated, if that is worth the hashing. Chance repeats in a small sample show that few values differ."""
        if self.unique or not len(self.values):
            return self
        sample = self.values.take(np.arange(0, len(self.values), len(self.values) // SAMPLE + 1, dtype=np.int32))
        return self.deduplicated() if len(sample.distinct()[0]) < 0.99 * len(sample) else self


def looked_up(places: Ints, codes: Ints) -> Ints:
    changed = ints(len(codes))
    compiled(kernels.look_up)(places, codes, changed)
    return changed
