import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from ddlearn.descriptors import LBPTOP, Dino, Energy, Flow, Jet, LBPTOPParts, Variogram
from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source
from tests.naive import space_time as naive

TWINS = [
    (LBPTOP(), naive.lbp_top_codes, {"scales": 4}),
    (LBPTOPParts(), naive.lbp_top_codes, {"grid": 4}),
    (Jet(), naive.jet_codes, {"scales": 3}),
    (Energy(), naive.energy_codes, {"grid": 3}),
    (Flow(), naive.flow_codes, {"scales": 4, "grid": 2, "aligned": True}),
]
each_descriptor = pytest.mark.parametrize(
    "descriptor", [twin[0] for twin in TWINS] + [Variogram()], ids=lambda d: d.name
)


def texture(shape=(12, 29, 35), blur=1.0, seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return (128 + 60 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def matrix(descriptor, clips):
    block = np.stack([descriptor.describe(clip) for clip in clips])
    return descriptor.distance(block, block)


@pytest.fixture(scope="module", params=["generated", "traffic"])
def clips(request):
    if request.param == "generated":
        return [
            texture(),
            texture(blur=2.0) // 16,
            (texture((5, 40, 21), 0.1) > 128) * np.uint8(255),
        ]
    entries = list_source(request.getfixturevalue("data") / "traffic").entries[::100]
    preparation = Preparation(skip_frames=1, frames=20, scale=0.25, crop="12,32,48,48")
    return [entry.read(preparation).frames for entry in entries]


@pytest.mark.parametrize(("descriptor", "coder", "options"), TWINS, ids=[t[0].name for t in TWINS])
def test_histograms_and_distances_match_the_naive_ones(descriptor, coder, options, clips):
    shares = [naive.histograms(clip, coder, **options) for clip in clips]
    for clip, expected in zip(clips, shares, strict=True):
        np.testing.assert_allclose(descriptor.describe(clip), 2048 * np.sqrt(expected), atol=0.501)
    exact = [[naive.least_hellinger(a, b) for b in shares] for a in shares]
    np.testing.assert_allclose(matrix(descriptor, clips), exact, atol=0.005)


def test_variogram_matches_the_naive_one(clips):
    for clip in clips:
        np.testing.assert_allclose(Variogram().describe(clip), naive.variogram(clip, 4), atol=1e-5)


@each_descriptor
def test_a_distance_does_not_depend_on_its_block(descriptor):
    block = np.stack([descriptor.describe(texture((4, 12, 12), seed=seed)) for seed in range(131)])
    whole = descriptor.distance(block, block)
    np.testing.assert_array_equal(whole, whole.T)
    np.testing.assert_array_equal(whole == 0, np.eye(131, dtype=bool))
    np.testing.assert_array_equal(descriptor.distance(block[97:98], block), whole[97:98])
    np.testing.assert_array_equal(descriptor.distance(block[3:], block[:101]), whole[3:, :101])


@each_descriptor
def test_any_size_and_flat_clips_give_finite_distances(descriptor):
    shapes = [(1, 30, 30), (2, 2, 2), (40, 1, 9), (3, 5, 200)]
    flat = [np.full((6, 9, 9), level, np.uint8) for level in (0, 255)]
    strided = texture()[::2, ::-1].transpose(0, 2, 1)
    strided.flags.writeable = False
    distances = matrix(descriptor, [*flat, strided, *map(texture, shapes)])
    assert np.isfinite(distances).all()
    assert distances[0, 1] == 0 < distances[0, 2]


@each_descriptor
def test_dynamics_count_and_alignment_and_frame_size_do_not(descriptor):
    slow, fast = (3.0, 1.0, 1.0), (0.5, 1.0, 1.0)
    clips = [
        texture((30, 48, 48), slow),
        texture((40, 64, 80), slow, 1),
        texture((30, 48, 48), fast),
    ]
    distances = matrix(descriptor, clips)
    assert distances[0, 1] < 0.6 * distances[0, 2]


def test_parts_see_past_an_intruder():
    water = texture((20, 48, 48))
    boat = texture((20, 48, 48), seed=1)
    boat[:, :, :32] = texture((20, 48, 32), blur=4.0)
    by_parts, whole = (matrix(d, [water, boat])[0, 1] for d in (LBPTOPParts(), LBPTOPParts(grid=1)))
    assert by_parts < 0.6 * whole


@pytest.mark.parametrize(("step", "direction"), [((0, 1), 0), ((1, 0), 2), ((-1, -1), 5)])
def test_flow_finds_a_drifting_edge(step, direction):
    t, y, x = np.indices((10, 20, 20))
    ramp = 128 + 4 * (step[0] * (y - step[0] * t) + step[1] * (x - step[1] * t))
    code = Flow(scales=1, grid=1).describe(ramp.clip(0, 255).astype(np.uint8)).argmax()
    assert code // 64 == direction


def test_bad_settings_are_named():
    for make, message in [
        (lambda: LBPTOP(scales=0), "LBPTOP's scales"),
        (lambda: Energy(grid=2.5), "Energy's grid"),
        (lambda: Dino(side=100), "multiple of 14"),
    ]:
        with pytest.raises(InputError, match=message):
            make()


@pytest.mark.pretrained
def test_dino_tells_appearances_apart_at_any_size():
    from skimage import data

    brick, grass = data.brick(), data.grass()
    clips = [
        np.stack([brick[:128, shift : shift + 128] for shift in range(5)]),
        brick[None, 200:350, 200:340],
        grass[None, :128, :128],
    ]
    distances = matrix(Dino(), clips)
    assert distances[0, 0] == 0 < distances[0, 1] < 0.8 * distances[0, 2]
