"""Writes requests.csv: the log of a web service, with three planted causes of failure."""

import csv
import random
import sys
from pathlib import Path

REQUEST_COUNT = 5000
COLUMNS = ("request_id", "method", "region", "version", "coupon", "payload_kb", "account_age", "status")


def generate_request(rng: random.Random, request_id: int) -> tuple[object, ...]:
    method = rng.choices(["GET", "POST", "PUT"], [6, 3, 1])[0]
    region = rng.choice(["eu", "us", "asia"])
    version = rng.choices(["v1", "v2", "v3"], [3, 5, 2])[0]
    coupon = rng.choices(["", "SPRING", "WELCOME"], [2, 4, 4])[0]
    payload_kb = round(rng.lognormvariate(3.3, 1.3), 1)
    causes = [
        (payload_kb > 250, 0.8),
        (method == "POST" and not coupon, 0.5),
        (region == "eu" and version == "v3", 0.3),
    ]
    failure_probability = max([0.01, *(probability for applies, probability in causes if applies)])
    status = rng.choice([500, 503]) if rng.random() < failure_probability else 200
    return request_id, method, region, version, coupon, payload_kb, rng.randrange(1000), status


def write_dataset(output_directory: Path) -> None:
    rng = random.Random(0)
    with (output_directory / "requests.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        writer.writerows(generate_request(rng, index + 1) for index in range(REQUEST_COUNT))


if __name__ == "__main__":
    write_dataset(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
