"""Tag support tickets by topic, translating those that are not in English."""

import random
import time

import dask.bag as db
from dask.distributed import Client

TOPICS = ["billing", "login", "shipping", "refund", "outage"]


def fetch_ticket(number):
    time.sleep(0.012)
    rng = random.Random(number)
    language = rng.choice(["en", "en", "de", "fr"])
    return {"id": number, "language": language, "words": rng.choices(TOPICS, k=30)}


def translate(ticket):
    time.sleep(0.02)
    return {**ticket, "language": "en"}


def topic(ticket):
    return max(TOPICS, key=ticket["words"].count)


def main():
    client = Client(n_workers=4, host="127.0.0.1", dashboard_address=None)
    numbers = db.from_sequence(range(200), npartitions=20)
    tickets = numbers.map(fetch_ticket).persist()
    print("tickets:", tickets.count().compute())

    english = tickets.filter(lambda t: t["language"] == "en")
    foreign = tickets.filter(lambda t: t["language"] != "en")
    translated = foreign.repartition(npartitions=1).map(translate)
    topics = db.concat([english, translated]).map(topic)
    for name, count in topics.frequencies(sort=True).compute():
        print(f"{name:10} {count}")
    client.close()


if __name__ == "__main__":
    main()
