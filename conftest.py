"""Names for the examples in docstrings."""

import polars as pl
import pytest

import polarfilter as pf


@pytest.fixture(autouse=True)
def _docstring_names(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.config.rootpath)
        request.getfixturevalue("doctest_namespace").update(pf=pf, pl=pl, tmp_path=request.getfixturevalue("tmp_path"))
