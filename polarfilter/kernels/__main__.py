"""`python -m polarfilter.kernels [MODULE...]` compiles kernels into the cache: those of the modules named, or all."""

import sys

from polarfilter.kernels import cache

NAMES = ("alignment", "corpus", "flat_json", "ipv4", "ipv6", "letters", "lookup", "offsets", "pairing")
MODULES = [*(f"polarfilter.kernels.{name}" for name in NAMES), "polarfilter.pages.kernels"]

if __name__ == "__main__":
    for module in sys.argv[1:] or MODULES:
        cache.build(module)
