"""Count the cells on a scanned slide, tile by tile."""

import argparse
import time

import dask.array as da
import numpy as np
from dask.distributed import Client

TILE = 128


def scan(block, block_id=None):
    rng = np.random.default_rng(block_id)
    density = 0.45 if block_id == (2, 3) else 0.002
    return block + rng.normal(0.1, 0.02, block.shape) + (rng.random(block.shape) < density)


def denoise(tile):
    time.sleep(0.09)
    return np.where(tile < 0.2, 0.0, tile)


def segment(tile):
    mask = tile > 0.5
    time.sleep(mask.sum() * 2.4e-4)
    return mask.astype("float64")


def classify(mask):
    time.sleep(0.04)
    return mask * 0.93


def count_cells(rows, cols):
    slide = da.zeros((rows * TILE, cols * TILE), chunks=TILE)
    slide = slide.map_blocks(scan, dtype="float64")
    slide = (slide - 0.05) / 0.95
    clean = slide.map_blocks(denoise, meta=np.empty((0, 0)))
    masks = clean.map_blocks(segment, meta=np.empty((0, 0)))
    scores = masks.map_blocks(classify, meta=np.empty((0, 0)))
    cells = (scores > 0.5).sum()
    return cells.compute()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4)
    parser.add_argument("--cols", type=int, default=6)
    options = parser.parse_args()
    with Client(n_workers=4, host="127.0.0.1", dashboard_address=None):
        print("cells:", count_cells(options.rows, options.cols))
