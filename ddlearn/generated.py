"""Generated clips and images, to try ddlearn with."""

from ddlearn.sources.generated import generated_clips as clips
from ddlearn.sources.generated import generated_images as images

__all__ = ["clips", "images"]
