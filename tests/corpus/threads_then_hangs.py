"""A script that computes with the threaded scheduler, and then never ends."""

import time

import dask

dask.delayed(time.sleep)(1).compute(scheduler="threads")
dask.delayed(time.sleep)(600).compute()
