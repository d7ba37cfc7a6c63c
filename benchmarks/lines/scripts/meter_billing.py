"""Price a month of smart-meter readings."""

import time

import numpy as np
from dask.distributed import Client


def pull_district(district, meters=75):
    time.sleep(0.08)
    return np.random.default_rng(district).gamma(4, 60, meters).tolist()


def tariff(kwh):
    return 9.5 + 0.21 * min(kwh, 200) + 0.29 * max(kwh - 200, 0)


def render_invoices(amounts):
    time.sleep(len(amounts) * 4e-4)
    return sum(len(f"Amount due: {amount:.2f}") for amount in amounts)


def main():
    client = Client(n_workers=4, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    pulls = client.map(pull_district, range(16))
    readings = [kwh for district in client.gather(pulls) for kwh in district]
    print(len(readings), "meters read")

    amounts = client.gather(client.map(tariff, readings))
    print(f"billed {sum(amounts):,.2f}")

    batches = [amounts[start : start + 75] for start in range(0, len(amounts), 75)]
    rendered = client.map(render_invoices, batches)
    print(client.submit(sum, rendered).result(), "characters of invoices")
    client.close()


if __name__ == "__main__":
    main()
