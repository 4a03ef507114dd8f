import numpy as np

from ddlearn.descriptors import stills

ORANGE, BLUE = (230, 120, 20), (20, 120, 230)


def plain(colour, size=(32, 48)):
    return np.full((*size, 3), colour, np.uint8)


def test_stills_come_back_from_a_row_of_bytes():
    first, second = stills.encode(plain(ORANGE)), stills.encode(plain(BLUE, (9, 7)))
    clip = (first, first, second, first)
    assert stills.unpack(stills.pack(clip)) == clip
    np.testing.assert_allclose(stills.decode(second), plain(BLUE, (9, 7)), atol=3)


def test_a_crop_of_the_frames_takes_the_same_part_of_larger_stills():
    still = stills.encode(np.hstack([plain(ORANGE), plain(BLUE)]))
    (right,) = stills.cropped((still,), np.s_[:, 16:], (8, 24))
    np.testing.assert_allclose(stills.decode(right), plain(BLUE, (32, 32)), atol=3)
