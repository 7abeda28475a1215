"""Tests of texts that are alike without being equal."""
