"""Writes sales.csv and catalog.csv: two quarters of a synthetic café's orders. The seed is fixed."""

import random
import sys
from datetime import date, timedelta
from pathlib import Path

from make_grocery import write_csv

ORDER_COUNT = 3000
DAY_COUNT = 181
CHANNEL_WEIGHTS = {"counter": 3, "app": 2}
# (department, category): the name, the price and the probability per order of each product.
CATEGORIES = {
    ("Drinks", "Coffee"): [("espresso", 2.4, 0.16), ("latte", 3.6, 0.24), ("iced coffee", 3.9, 0.07)],
    ("Drinks", "Tea"): [("black tea", 2.5, 0.12), ("green tea", 2.7, 0.08)],
    ("Drinks", "Soft drinks"): [("cola", 2.2, 0.14), ("diet cola", 2.2, 0.12), ("orange juice", 3.2, 0.1)],
    ("Food", "Pastries"): [("croissant", 2.3, 0.12), ("muffin", 2.8, 0.09), ("brownie", 3.1, 0.08)],
    ("Food", "Lunch"): [("sandwich", 6.5, 0.14), ("soup", 5.8, 0.08), ("salad", 7.4, 0.07)],
    ("Food", "Sides"): [("crisps", 1.3, 0.06), ("bread roll", 0.9, 0.04)],
    ("Retail", "Home brewing"): [("coffee beans", 12.5, 0.05), ("paper filters", 4.2, 0.02)],
}
# Given the first product, the second is added with this probability, in these quarters.
ASSOCIATIONS = [
    ("latte", "croissant", 0.35, (1, 2)),
    ("espresso", "coffee beans", 0.15, (1, 2)),
    ("coffee beans", "paper filters", 0.4, (1, 2)),
    ("sandwich", "crisps", 0.5, (1, 2)),
    ("soup", "bread roll", 0.7, (1,)),
    ("salad", "iced coffee", 0.6, (2,)),
]
SUBSTITUTES = ("cola", "diet cola")
SUBSTITUTION_PROBABILITY = 0.95


def write_datasets(output_directory: Path) -> None:
    products = [
        (name, price, probability, category, department)
        for (department, category), members in CATEGORIES.items()
        for name, price, probability in members
    ]
    skus = {name: 101 + index for index, (name, *_) in enumerate(products)}
    prices = {name: price for name, price, *_ in products}
    probabilities = {name: probability for name, _, probability, *_ in products}

    rng = random.Random(1996)
    rows = []
    for order_index in range(ORDER_COUNT):
        day = date(2026, 1, 1) + timedelta(order_index * DAY_COUNT // ORDER_COUNT)
        quarter = (day.month + 2) // 3
        [channel] = rng.choices(list(CHANNEL_WEIGHTS), list(CHANNEL_WEIGHTS.values()))
        for name in generate_basket(rng, probabilities, quarter):
            revenue = prices[name] * rng.choices([1, 2, 3], [16, 3, 1])[0]
            rows.append((order_index + 1, f"Q{quarter}", channel, skus[name], name, f"{revenue:.2f}"))

    write_csv(
        output_directory / "sales.csv", ("order_id", "quarter", "channel", "sku", "product", "revenue"), rows
    )
    write_csv(
        output_directory / "catalog.csv",
        ("sku", "product", "price", "category", "department"),
        [(skus[name], name, f"{price:.2f}", *levels) for name, price, _, *levels in products],
    )


def generate_basket(rng: random.Random, probabilities: dict[str, float], quarter: int) -> list[str]:
    basket = [name for name, probability in probabilities.items() if rng.random() < probability]
    for antecedent, consequent, probability, quarters in ASSOCIATIONS:
        if antecedent in basket and quarter in quarters and rng.random() < probability:
            basket.append(consequent)
    if set(SUBSTITUTES) <= set(basket) and rng.random() < SUBSTITUTION_PROBABILITY:
        basket.remove(rng.choice(SUBSTITUTES))
    return list(dict.fromkeys(basket)) or generate_basket(rng, probabilities, quarter)


if __name__ == "__main__":
    write_datasets(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
