"""Writes events.csv: the page views of a synthetic web shop, without session ids. The seed is fixed."""

import random
import sys
from datetime import datetime, timedelta
from pathlib import Path

from make_grocery import write_csv

USER_COUNT = 200
SESSIONS_PER_USER = 6
# The probability per session of each page.
PAGE_PROBABILITIES = {
    "/": 0.5, "/search": 0.35, "/coffee": 0.3, "/tea": 0.2, "/grinders": 0.12,
    "/cart": 0.15, "/account": 0.1, "/shipping": 0.04, "/brewing-guide": 0.05,
}  # fmt: skip
# Given the first page, the second is viewed in the same session with this probability.
ASSOCIATIONS = [("/cart", "/shipping", 0.6), ("/grinders", "/brewing-guide", 0.5)]


def write_datasets(output_directory: Path) -> None:
    rng = random.Random(1996)
    rows = []
    for user_id in range(1, USER_COUNT + 1):
        timestamp = datetime(2026, 3, 1)
        for _ in range(SESSIONS_PER_USER):
            timestamp += timedelta(minutes=rng.randrange(60, 7000))
            pages = [page for page, probability in PAGE_PROBABILITIES.items() if rng.random() < probability]
            for antecedent, consequent, probability in ASSOCIATIONS:
                if antecedent in pages and rng.random() < probability:
                    pages.append(consequent)
            for page in pages:
                timestamp += timedelta(seconds=rng.randrange(5, 300))
                rows.append((timestamp, user_id, page))
    write_csv(output_directory / "events.csv", ("viewed_at", "user_id", "page"), sorted(rows))


if __name__ == "__main__":
    write_datasets(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
