"""Serves frames as a peer library would, and prints the CPU seconds that each peer took, as JSON.

    python decode.py VIDEO 17,250,3

Each peer opens the file before the clock starts, as the server has indexed it. It then decodes on one
thread, scales to 224 x 224 in the quickest way that it offers, and encodes a JPEG.
"""

import io
import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import av
import torch
from PIL import Image
from torchcodec.decoders import VideoDecoder
from torchcodec.transforms import Resize

SIDE = 224
Reader = Callable[[int], Any]


def with_torchcodec(path: str) -> Reader:
    decoder = VideoDecoder(
        path, num_ffmpeg_threads=1, dimension_order="NHWC", transforms=[Resize((SIDE, SIDE))]
    )
    return lambda number: decoder[number].numpy()


def with_decord(path: str) -> Reader:
    import decord  # It must be loaded after torch.

    reader = decord.VideoReader(path, width=SIDE, height=SIDE, num_threads=1)
    return lambda number: reader[number].asnumpy()


def with_pyav(path: str) -> Reader:
    container = av.open(path)
    stream = container.streams.video[0]
    stream.thread_count = 1
    packets = sorted((packet.pts, packet.is_keyframe) for packet in container.demux(stream) if packet.size)
    last = len(packets)
    frames: Iterator[Any] = iter(())

    def read(number: int) -> object:
        nonlocal last, frames
        # Reads on where that is no further than from a keyframe.
        if number <= last or any(is_key for _, is_key in packets[last + 1 : number + 1]):
            container.seek(packets[number][0], stream=stream)
            frames = container.decode(stream)
        last = number
        frame = next(frame for frame in frames if frame.pts >= packets[number][0])
        return frame.to_ndarray(width=SIDE, height=SIDE, format="rgb24")

    return read


def cpu_seconds(read: Reader, numbers: list[int]) -> float:
    started = time.process_time()
    for number in numbers:
        Image.fromarray(read(number)).save(io.BytesIO(), "JPEG", quality=70, optimize=True)
    return time.process_time() - started


def main() -> None:
    torch.set_num_threads(1)
    path, numbers = sys.argv[1], [int(number) for number in sys.argv[2].split(",")]
    peers = {"torchcodec": with_torchcodec, "decord": with_decord, "PyAV": with_pyav}
    print(json.dumps({name: cpu_seconds(opened(path), numbers) for name, opened in peers.items()}))


if __name__ == "__main__":
    main()
