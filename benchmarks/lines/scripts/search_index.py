"""Build a term index over a set of scanned reports."""

import argparse
import random
import time
from collections import Counter

import dask.bag as db


def download(number):
    time.sleep(0.008)
    rng = random.Random(number)
    return " ".join(f"Term{rng.randrange(300)}" for _ in range(120))


def recognise(page):
    time.sleep(0.014)
    return page.lower().split()


def segment(pages):
    return Counter(word for page in pages for word in page)


def publish(segments):
    index = Counter()
    for part in segments:
        time.sleep(0.09)
        index.update(part)
    return index


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=128)
    parser.add_argument("--top", type=int, default=5)
    args = parser.parse_args()

    reports = db.range(args.reports, npartitions=16)
    scans = reports.map(download)
    pages = scans.map(recognise)
    pages = pages.filter(lambda words: len(words) > 10)
    index = pages.reduction(segment, publish, split_every=False)
    terms = index.compute()
    print(len(terms), "terms")
    print(terms.most_common(args.top))


if __name__ == "__main__":
    main()
