"""Writes grocery.csv and products.csv: a year of a synthetic grocer's orders. The seed is fixed."""

import csv
import random
import sys
from datetime import date, timedelta
from pathlib import Path

ORDER_COUNT = 4000
STORE_WEIGHTS = {"Harbour": 5, "Old Town": 3, "Campus": 2}
# Within an aisle, the most frequent product comes first.
AISLES = {
    ("Fresh", "Dairy"): "milk, eggs, butter, yoghurt, cheddar, parmesan, mozzarella, sour cream",
    ("Fresh", "Fruit"): "bananas, apples, lemons, strawberries, avocados, limes, oranges",
    ("Fresh", "Vegetables"): "onions, tomatoes, potatoes, carrots, garlic, lettuce, basil",
    ("Fresh", "Bakery"): "bread, croissants, tortillas, burger buns, bagels",
    ("Fresh", "Meat and fish"): "chicken, minced beef, bacon, sausages, smoked salmon",
    ("Pantry", "Dry goods"): "rice, spaghetti, cereal, flour, sugar, instant noodles, baking powder",
    ("Pantry", "Jars"): "tomato sauce, olive oil, jam, ketchup, salsa, honey",
    ("Pantry", "Snacks"): "chocolate, crisps, biscuits, tortilla chips",
    ("Drinks", "Hot drinks"): "coffee, tea",
    ("Drinks", "Cold drinks"): "orange juice, cola, beer, red wine, energy drink",
    ("Household", "Home"): "toilet paper, washing-up liquid, charcoal, coffee filters",
    ("Household", "Baby"): "nappies, baby wipes",
}
# The planted itemsets: their products, their fraction of the orders, and any store and months.
PATTERNS = [
    ("spaghetti, tomato sauce, parmesan, minced beef", 0.07, None, None),
    ("tomatoes, mozzarella, basil", 0.05, None, None),
    ("tortilla chips, salsa, avocados, limes", 0.04, None, None),
    ("flour, sugar, baking powder, eggs", 0.04, None, None),
    ("cereal, milk", 0.08, None, None),
    ("coffee, coffee filters", 0.04, None, None),
    ("nappies, baby wipes", 0.04, None, None),
    ("bagels, smoked salmon, lemons", 0.06, "Harbour", None),
    ("instant noodles, energy drink", 0.2, "Campus", None),
    ("charcoal, sausages, burger buns, beer", 0.14, None, (6, 7, 8)),
]


def write_datasets(output_directory: Path) -> None:
    rng = random.Random(1996)
    products = [
        (name, aisle, department, (3 if department == "Fresh" else 1.5) / rank**1.3)
        for (department, aisle), names in AISLES.items()
        for rank, name in enumerate(names.split(", "), 1)
    ]
    sales = []
    for order_index in range(ORDER_COUNT):
        day = date(2026, 1, 1) + timedelta(order_index * 365 // ORDER_COUNT)
        [store] = rng.choices(list(STORE_WEIGHTS), list(STORE_WEIGHTS.values()))
        basket = [name for name, *_ in rng.choices(products, [p[-1] for p in products], k=rng.randint(1, 5))]
        for pattern, fraction, only_store, months in PATTERNS:
            if (
                only_store in (None, store)
                and (not months or day.month in months)
                and rng.random() < fraction
            ):
                basket += [name for name in pattern.split(", ") if rng.random() < 0.85]
        sales += [(10001 + order_index, day, store, name) for name in dict.fromkeys(basket)]
    write_csv(output_directory / "grocery.csv", ("order_id", "date", "store", "product"), sales)
    write_csv(
        output_directory / "products.csv", ("product", "aisle", "department"), [p[:3] for p in products]
    )


def write_csv(path: Path, header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    write_datasets(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
