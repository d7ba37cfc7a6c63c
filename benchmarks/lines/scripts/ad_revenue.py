"""Revenue per market from a click log and the campaign table."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client

CAMPAIGNS = 4000
HOURS = 32
ROWS = 10_000


def read_clicks(hour):
    rng = np.random.default_rng(hour)
    return pd.DataFrame(
        {
            "campaign": rng.integers(0, CAMPAIGNS, ROWS),
            "dwell": rng.exponential(20, ROWS),
            "bid": rng.uniform(0.01, 2, ROWS),
        }
    )


def campaign_table():
    ids = np.arange(CAMPAIGNS)
    return pd.DataFrame({"campaign": ids, "market": ids % 12, "share": 0.5 + ids % 5 / 10})


def click_quality(part):
    dwell = part["dwell"].to_numpy()
    quality = np.zeros(len(part))
    for k in range(1, 100):
        quality += np.cos(dwell / k) / k**2
    return part.assign(quality=np.abs(quality))


def revenue(part):
    return part.assign(revenue=part["bid"] * part["share"] * part["quality"])


def main():
    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    campaigns = dd.from_pandas(campaign_table(), npartitions=16)
    clicks = dd.from_map(read_clicks, range(HOURS))
    clicks = clicks.map_partitions(click_quality)
    clicks = clicks[clicks["dwell"] > 1]
    joined = clicks.merge(campaigns, on="campaign", broadcast=False, shuffle_method="tasks")
    joined = joined.map_partitions(revenue)
    totals = joined.groupby("market")["revenue"].sum().compute()
    print(totals.sort_index().round(0).to_string())
    client.close()


if __name__ == "__main__":
    main()
