"""Writes loyalty.csv: the café's orders of two quarters, with customers. The seed is fixed."""

import random
import sys
from datetime import date, timedelta
from pathlib import Path

from make_grocery import write_csv
from make_sales import CATEGORIES, DAY_COUNT, generate_basket

ORDERS_PER_DAY = 16
CUSTOMER_COUNT = 300
ANONYMOUS_PROBABILITY = 0.1
# One customer orders the same products every third day.
REPEATING_CUSTOMER = "C301"
REPEATED_BASKET = ["green tea", "orange juice", "brownie"]
REPEAT_INTERVAL_DAYS = 3
# The probabilities per order that differ in Q2.
SEASONAL_PROBABILITIES = {"iced coffee": 0.3}
# After an order with the first product, the customer's next order has the second with this probability.
NEXT_VISIT_ASSOCIATION = ("coffee beans", "muffin", 0.5)


def write_datasets(output_directory: Path) -> None:
    products = [product for members in CATEGORIES.values() for product in members]
    skus = {name: 101 + index for index, (name, *_) in enumerate(products)}
    prices = {name: price for name, price, _ in products}
    probabilities = {1: {name: probability for name, _, probability in products}}
    probabilities[2] = probabilities[1] | SEASONAL_PROBABILITIES
    antecedent, consequent, next_visit_probability = NEXT_VISIT_ASSOCIATION

    rng = random.Random(1996)
    orders = []
    previous_baskets: dict[str, list[str]] = {}
    for day_index in range(DAY_COUNT):
        day = date(2026, 1, 1) + timedelta(day_index)
        quarter = (day.month + 2) // 3
        for customer_number in rng.sample(range(1, CUSTOMER_COUNT + 1), ORDERS_PER_DAY):
            customer = "" if rng.random() < ANONYMOUS_PROBABILITY else f"C{customer_number:03}"
            basket = generate_basket(rng, probabilities[quarter], quarter)
            if antecedent in previous_baskets.get(customer, ()) and rng.random() < next_visit_probability:
                basket = list(dict.fromkeys([*basket, consequent]))
            if customer:
                previous_baskets[customer] = basket
            orders.append((day, f"Q{quarter}", customer, basket))
        if day_index % REPEAT_INTERVAL_DAYS == 0:
            orders.append((day, f"Q{quarter}", REPEATING_CUSTOMER, REPEATED_BASKET))

    rows = []
    for order_id, (*attributes, basket) in enumerate(orders, 1):
        for name in basket:
            revenue = prices[name] * rng.choices([1, 2, 3], [16, 3, 1])[0]
            rows.append((order_id, *attributes, skus[name], name, f"{revenue:.2f}"))
    header = ("order_id", "date", "quarter", "customer_id", "sku", "product", "revenue")
    write_csv(output_directory / "loyalty.csv", header, rows)


if __name__ == "__main__":
    write_datasets(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
