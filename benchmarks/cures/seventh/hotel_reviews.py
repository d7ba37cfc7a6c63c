"""Mean tone of the reviews of each hotel."""

import json
from pathlib import Path

import dask.bag as db
import numpy as np
from distributed import get_worker

HOTELS = 17
WORDS = 200_000


def prepare(scratch):
    tones = np.random.default_rng(0).normal(size=WORDS).round(4)
    words = {f"word{i}": float(tone) for i, tone in enumerate(tones)}
    Path(scratch, "hotel_reviews.json").write_text(json.dumps(words))


def lexicon(scratch):
    return json.loads(Path(scratch, "hotel_reviews.json").read_text())


def house_lexicon(scratch):
    worker = get_worker()
    if not hasattr(worker, "hotel_lexicon"):
        worker.hotel_lexicon = lexicon(scratch)
    return worker.hotel_lexicon


def tone(hotel, words):
    text = np.random.default_rng(hotel).integers(0, WORDS, 10_000)
    return round(sum(words[f"word{i}"] for i in text) / len(text), 8)


def run(scratch):
    hotels = db.from_sequence(range(HOTELS), npartitions=HOTELS)
    return hotels.map(lambda hotel: tone(hotel, lexicon(scratch))).compute()


def fixed(scratch):
    hotels = db.from_sequence(range(HOTELS), npartitions=HOTELS)
    return hotels.map(lambda hotel: tone(hotel, house_lexicon(scratch))).compute()
