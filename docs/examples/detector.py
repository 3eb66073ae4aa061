"""Wraps an object detector as a module for `framesift search --model`.

With torch==2.11.0, transformers and timm installed: python detector.py car car.pt
"""

import sys

import torch
from transformers import DetrForObjectDetection

HEIGHT, WIDTH = 360, 640


class Presence(torch.nn.Module):  # type: ignore[misc]
    """The detector's surest box of one class."""

    def __init__(self, detector: DetrForObjectDetection, label: str) -> None:
        super().__init__()
        self.detector, self.label = detector, detector.config.label2id[label]
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        logits = self.detector(pixel_values=(pictures - self.mean) / self.deviation).logits
        return logits.softmax(-1)[:, :, self.label].amax(1)


class Sized(torch.nn.Module):  # type: ignore[misc]
    """A trace keeps only `forward`, so the size is added around it."""

    def __init__(self, traced: torch.jit.ScriptModule) -> None:
        super().__init__()
        self.traced, self.size = traced, [HEIGHT, WIDTH]

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.traced(pictures)

    @torch.jit.export  # type: ignore[misc]
    def input_size(self) -> list[int]:
        return self.size


if __name__ == "__main__":
    label, path = sys.argv[1:]
    # A trace remembers its device, so make it on the kind that will run it.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    presence = Presence(DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"), label)
    with torch.no_grad():
        traced = torch.jit.trace(presence.eval().to(device), torch.rand(1, 3, HEIGHT, WIDTH, device=device))
    torch.jit.script(Sized(traced)).save(path)
