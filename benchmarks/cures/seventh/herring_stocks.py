"""Herring biomass under each of several fishing quotas."""

import numpy as np

QUOTAS = np.linspace(0.05, 0.5, 56).tolist()


def plankton():
    return np.random.default_rng(0).random((20, 100_000))


def biomass(food, quota):
    stock = np.ones(food.shape[1])
    for season in food:
        stock += stock * (season * (1 - stock / 4) - quota)
    return round(float(stock.mean()), 8)


def run(client):
    food = plankton()
    stocks = [client.submit(biomass, food, quota, pure=False) for quota in QUOTAS]
    return client.gather(stocks)


def fixed(client):
    food = client.scatter(plankton(), hash=False)
    stocks = [client.submit(biomass, food, quota, pure=False) for quota in QUOTAS]
    return client.gather(stocks)
