"""Mean detector image of a microscope scan, with dead pixels filled in."""

import dask.array as da
import numpy as np

SHAPE = (60, 192, 192)


def counts(block_id=None, chunks=None):
    axes = [np.arange(size) + size * at for size, at in zip(chunks, block_id, strict=True)]
    frame, row, column = np.ix_(*axes)
    return (frame * 7 + row * 13 + column * column) % 97


def scan(chunks):
    grid = da.core.normalize_chunks(chunks, SHAPE)
    return da.map_blocks(
        lambda block_id=None: counts(block_id, chunks),
        chunks=grid,
        meta=np.empty((0, 0, 0), "int64"),
    )


def fill(block):
    around = np.roll(block, 1, axis=1) + np.roll(block, 1, axis=2)
    return np.where(block == 0, around / 2, block)


def run():
    images = scan((20, 64, 48))
    filled = images.map_overlap(fill, depth=(0, 1, 1), boundary="periodic", dtype="float64")
    return filled.sum(axis=0).compute().sum(axis=1).tolist()


def fixed():
    images = scan((20, 192, 192))
    filled = images.map_blocks(fill, dtype="float64")
    return filled.sum(axis=0).compute().sum(axis=1).tolist()
