"""Loops that neither Polars nor a library offers, compiled by Numba once a job is large enough to gain."""
