import io

from PIL import Image

from agefm_core.samples import sample_path


def photo(sample, format="JPEG"):
    """A sample, made small so that it is quick to search."""
    image = Image.open(sample_path(sample)).convert("RGB")
    image.thumbnail((256, 256) if sample in ("hopper", "astronaut") else (64, 64))
    image.save(buffer := io.BytesIO(), format)
    return buffer.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
