"""OpenCV's SIFT at framesift's dense points, as JSON.

python sift.py              how long it takes from a JPEG, for one channel and for three
python sift.py reference    some descriptors of a drawn picture, kept as agent/vision/tests/opencv.json
"""

import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

SIDE = 224
SECONDS = 2.0
CORES = len(os.sched_getaffinity(0))
# To O1, O2 and intensity, each within a byte, which is all that OpenCV's SIFT takes.
OPPONENT = np.array([[0.5, -0.5, 0, 128], [0.25, 0.25, -0.5, 128], [1 / 3, 1 / 3, 1 / 3, 0]])


def drawn() -> np.ndarray:
    """The same sums as `drawn` in agent/vision/src/sift/tests.rs."""
    y, x = np.mgrid[:SIDE, :SIDE]
    stripes = [(x * (3 + c) + y * (5 - 2 * c)) // 67 * 53 for c in range(3)]
    rings = [((x - 70 * c) ** 2 + (y - 100) ** 2) // 1900 * 71 for c in range(3)]
    return np.stack([20 + (a + b) % 197 for a, b in zip(stripes, rings, strict=True)], -1).astype(np.uint8)


def keypoint(x: float, y: float, sigma: float) -> cv2.KeyPoint:
    """Upright, and in the octave and layer whose blur is nearest, as OpenCV's own detector would leave it."""
    octave, layer = divmod(round(3 * math.log2(sigma / 1.6)), 3)
    return cv2.KeyPoint(x, y, 2 * sigma, 0, 0, octave | layer << 8)


def grid(sigma: float, interval: int) -> list[cv2.KeyPoint]:
    places = range(int(4 * sigma), SIDE - int(4 * sigma), interval)
    return [keypoint(x, y, sigma) for y in places for x in places]


def reference() -> list[dict[str, Any]]:
    grey = np.round(drawn().mean(-1)).astype(np.uint8)
    points = [point for sigma in (1.5, 2, 3, 4, 6) for point in grid(sigma, 24)[10::13]]
    points, descriptors = cv2.SIFT_create().compute(grey, points)
    return [
        {"point": [*point.pt, point.size / 2], "descriptor": descriptor.astype(int).tolist()}
        for point, descriptor in zip(points, descriptors, strict=True)
    ]


def seconds_each(work: Callable[[], object]) -> list[float]:
    times: list[float] = []
    while sum(times[3:]) < SECONDS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return times[3:]


def timed(name: str) -> dict[str, Any]:
    jpeg = cv2.imencode(".jpg", drawn(), [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    sift, points = cv2.SIFT_create(), grid(1.5, 6) + grid(3, 6)

    def describe() -> object:
        if name == "sift":
            return sift.compute(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), points)
        planes = cv2.split(cv2.transform(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), OPPONENT))
        return [sift.compute(plane, points) for plane in planes]

    cv2.setNumThreads(CORES)
    together = seconds_each(describe)
    cv2.setNumThreads(1)
    with ThreadPoolExecutor(CORES) as pool:
        apart = sum(1 / statistics.mean(times) for times in pool.map(seconds_each, [describe] * CORES))
    return {
        "network": name,
        "backend": f"OpenCV {cv2.__version__}",
        "one_frame_ms": 1e3 * statistics.median(together),
        "frames_per_s": max(apart, 1 / statistics.mean(together)),
    }


if __name__ == "__main__":
    rows = reference() if sys.argv[1:] == ["reference"] else [timed("sift"), timed("opponent")]
    print(json.dumps(rows, separators=(",", ":")))
