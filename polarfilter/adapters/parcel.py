"""What travels to a worker."""

import pickle
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from typing import Any, Self


@dataclass(frozen=True)
class Parcel:
    """Something that a worker unpickles once, however many tasks it runs, so that indexes are built once too."""

    key: str
    content: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, thing: Any) -> Self:
        content = pickle.dumps(thing)
        return cls(sha256(content).hexdigest(), content)


@lru_cache(4)
def unpack(parcel: Parcel) -> Any:
    return pickle.loads(parcel.content)
