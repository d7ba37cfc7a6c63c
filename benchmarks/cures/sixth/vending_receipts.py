"""Best-selling products of a fleet of vending machines."""

import json
import random
from pathlib import Path

import dask.bag as db

PRODUCTS = ["water", "cola", "crisps", "nuts", "coffee", "gum", "juice"]


def prepare(scratch):
    folder = Path(scratch, "vending_receipts")
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(5)
    for machine in range(280):
        sales = [{"machine": machine, "product": rng.choice(PRODUCTS)} for _ in range(25)]
        (folder / f"{machine:04}.jsonl").write_text(
            "".join(json.dumps(sale) + "\n" for sale in sales)
        )


def ranking(lines):
    return sorted(lines.map(json.loads).pluck("product").frequencies().compute())


def run(scratch):
    return ranking(db.read_text(f"{scratch}/vending_receipts/*.jsonl"))


def fixed(scratch):
    return ranking(db.read_text(f"{scratch}/vending_receipts/*.jsonl", files_per_partition=70))
