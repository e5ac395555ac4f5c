"""What the models are given to read, hear and see."""

import numpy as np

from bench.case import Array

PROMPT = "The best way to learn how a compiler works is"
SPEECH = "We are going to walk to the park and have lunch with our friends, and then we will go home and read the book."
ENGLISH = "The house is wonderful, and the children are playing in the garden with their new dog."

_STORY = """
The ferry left the harbour an hour before sunrise, carrying twelve passengers, a crate of hens and the weekly post for
the islands. Nobody spoke much. The engineer had spent the night replacing a cracked fuel line, and he listened to the
motor as a doctor listens to a cough. By seven the fog had lifted, and they could see the lighthouse, the roofs of the
village and a row of children waiting on the pier. A teacher from the mainland opened her notebook and began to count
the seabirds, while the cook sold coffee and warm bread from a window beside the stairs.
"""


def sentences(count: int, most_words: int, seed: int) -> list[str]:
    """Passages of differing lengths."""
    rng = np.random.default_rng(seed)
    words = _STORY.split()
    lengths = [most_words, *rng.integers(1, most_words + 1, count - 1)]
    starts = rng.integers(0, len(words) - most_words, count)
    return [" ".join(words[start : start + length]) for start, length in zip(starts, lengths, strict=True)]


def photograph(height: int, width: int) -> Array:
    """A cup of coffee with its spoon, as NCHW with ImageNet's normalization."""
    from skimage import data, transform  # slow to import, and most jobs do not need it

    pixels = transform.resize(data.coffee(), (height, width))
    normalized = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return np.ascontiguousarray(normalized.transpose(2, 0, 1)[None], np.float32)
