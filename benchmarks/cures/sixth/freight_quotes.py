"""Price freight orders from a table of lane rates."""

import numpy as np

ORDERS = 100


class Tariff:
    def __init__(self):
        self.rates = np.random.default_rng(8).random((1000, 1000))

    def quote(self, order):
        stops = np.random.default_rng(order).integers(0, 1000, 20_000)
        return round(float(self.rates[stops[:-1], stops[1:]].sum()), 6)


def run(client):
    tariff = Tariff()
    futures = client.map(lambda order: tariff.quote(order), range(ORDERS))
    return client.gather(futures)


def fixed(client):
    tariff = client.scatter(Tariff(), broadcast=True, hash=False)
    futures = [client.submit(Tariff.quote, tariff, order) for order in range(ORDERS)]
    return client.gather(futures)
