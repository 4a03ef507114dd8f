"""Generated clips, images and recordings, to try ddlearn with."""

from ddlearn.sources.generated import generated_clips as clips
from ddlearn.sources.generated import generated_images as images
from ddlearn.sources.generated_recordings import generated_recordings as recordings

__all__ = ["clips", "images", "recordings"]
