"""NumPy's matrix product and top-k: `top_k.py EMBEDDINGS WIDTH ROW REPEATS`.

Prints the 1,000 rows most like that one, and the seconds that each repeat took with the matrix in memory.
"""

import json
import sys
import time

import numpy as np


def main() -> None:
    width, row, repeats = map(int, sys.argv[2:])
    matrix = np.memmap(sys.argv[1], dtype="<f4", mode="r").reshape(-1, width)
    if repeats > 1:
        matrix = np.array(matrix)
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        scores = matrix @ matrix[row]
        best = np.argpartition(scores, -1000)[-1000:]
        best = best[np.argsort(-scores[best])]
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"best": best.tolist(), "seconds": seconds}))


main()
