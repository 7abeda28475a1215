"""Workbooks as people save them."""

from datetime import date, time

import polars as pl
import pytest
import xlsxwriter
from tables import EVERYTHING, LARGE

import polarfilter as pf

pytestmark = pytest.mark.usefixtures("here")


def test_a_workbook_with_a_title():
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet("Orders")
        for at, cells in enumerate(
            [[], ["Orders in March"], [], ["zip", " amount ", "id"], ["00501", 12.123456789012, 1], ["10001", 3, 2]]
        ):
            sheet.write_row(at, 0, cells)
        book.add_worksheet("Empty")
    report = LARGE.run("in.xlsx", "kept.parquet")
    assert pl.read_parquet("kept.parquet").rows() == [("00501", 12.123456789012, 1)]
    assert report.titles == {"in.xlsx": ["Orders in March"]}


def workbook(rows):
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate(rows):
            sheet.write_row(at, 0, cells)
    return "in.xlsx"


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        ([1, "NA"], ["1", "NA"]),
        ([5, True], ["5", "true"]),
        ([1.5e-12, "x"], ["1.5e-12", "x"]),
        ([1, 1e20], [1.0, 1e20]),
        ([date(2024, 1, 2), "null"], ["2024-01-02 00:00:00", "null"]),
        ([date(2024, 1, 2), None], [date(2024, 1, 2), None]),
        ([time(1, 2), time(3, 4)], [time(1, 2), time(3, 4)]),
        ([None, None], [None, None]),
    ],
)
def test_no_cell_of_a_workbook_is_lost(cells, read):
    path = workbook([["id", "cell"], [1, cells[0]], [], [2, cells[1]]])
    assert EVERYTHING.apply(path).collect().rows() == list(zip([1, 2], read, strict=True))


def test_null_values_and_skipped_rows_in_a_workbook():
    path = workbook([["amount"], [12], ["NA"]])
    assert LARGE.run(path).rules[0].unreadable == 1
    EVERYTHING.run(path, "kept.parquet", null_values=["NA"])
    assert pl.read_parquet("kept.parquet").rows() == [(12,), (None,)]
    with pytest.raises(pf.DataError, match="--skip-rows 9 leaves no header"):
        LARGE.run(path, skip_rows=9)
