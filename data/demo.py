"""Writes the shift book that `recommender demo` opens, from the two books that nothing is fitted to.

python -m data.demo
"""

import pandas as pd

from data.books import FOLDER, VISIBLE, read_book

OUTPUT = FOLDER.parent / "recommender" / "data" / "demo.csv"
END = "2025-01-13 15:00"
BOOKS = {"sugar-de": ("zuckerfabrik", 0), "corrugated-en": ("boxplant", -16)}
"""Each book's site, and the weeks by which it is moved so that both end on the same day."""
KNOWN_EVERY = 4
"""One chain in so many is linked in the logbook itself."""


def main() -> None:
    books = []
    for name, (site, weeks) in BOOKS.items():
        book = read_book(name)
        known = book["chain_id"].isin(book["chain_id"].unique()[::KNOWN_EVERY])
        times = pd.to_datetime(book["datetime"]) + pd.Timedelta(weeks=weeks)
        book = book[VISIBLE].assign(tenant_id=site, datetime=times, chain_id=book["chain_id"].where(known, ""))
        books.append(book[times <= END])
    pd.concat(books).sort_values("datetime", kind="stable").to_csv(OUTPUT, index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
