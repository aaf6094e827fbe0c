"""Counts the bright cells on each page of a 16-bit stack.

python count_cells.py stack.tif
"""

import sys

import numpy as np

import sfumo

GRAPH = (
    "blur --size 9 --sigma 2 | threshold --method otsu"
    " | morph --op open --size 5 --shape ellipse | components --stats --max 65536"
)

find_cells = sfumo.Pipeline(GRAPH, batch="nhwc")  # each page gets its own threshold and table

if __name__ == "__main__":
    for page, cells in enumerate(find_cells(np.stack(sfumo.read(sys.argv[1], page="all"))), 1):
        print(f"page {page}: {len(cells)} cells, on {cells[:, 4].sum():.0f} pixels")
