"""Draws the README's picture from the public-domain samples: python -m benchmarks.readme_picture OUTPUT.jpg"""

import io
import sys

from PIL import Image, ImageDraw

import agefm
from agefm_core.samples import sample_path

HEADS = {"astronaut": (115, 10, 335, 230), "hopper": (80, 30, 440, 390)}
SIDE = 240


def main(output: str) -> None:
    picture = Image.new("RGB", (SIDE * 2 * len(HEADS), SIDE + 24), "white")
    for index, (name, head) in enumerate(HEADS.items()):
        result = agefm.protect_image(sample_path(name))
        if result.status != "protected" or not result.data:
            raise SystemExit(f"{name}: {result.reason}")
        files = {"original": io.BytesIO(sample_path(name).read_bytes()), "protected": io.BytesIO(result.data)}
        for column, (label, file) in enumerate(files.items(), 2 * index):
            picture.paste(Image.open(file).resize((SIDE, SIDE), Image.Resampling.LANCZOS, head), (column * SIDE, 0))
            ImageDraw.Draw(picture).text(((column + 0.5) * SIDE, SIDE + 12), label, "black", anchor="mm", font_size=15)
    picture.save(output, quality=92)


if __name__ == "__main__":
    main(sys.argv[1])
