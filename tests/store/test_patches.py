"""Planning in patches of any span covers and counts the same pairs as a plain mask."""

import dask
import numpy as np
import pytest

import ddlearn
from ddlearn.parallel import tiles
from ddlearn.store import Location, Matrix
from ddlearn.store.chunks import ChunkedArray
from tests.toys import Excess, Rows, chunk_files, naive_distances

N, TILE = 37, 3


def matrix_of(mirrored, reference=None, tile=TILE):
    array = ChunkedArray(Location("unused"), "m", (0, 0), (tile, tile), "float32", ("a", "b"))
    return Matrix(array, mirrored, reference)


@pytest.mark.parametrize("most", [1, 4, 20, 1000])
@pytest.mark.parametrize(("mirrored", "reference"), [(True, None), (False, None), (False, {})])
def test_patches_hold_each_wanted_pair_once(most, mirrored, reference):
    rng, matrix = np.random.default_rng(most), matrix_of(mirrored, reference)
    for _ in range(10):
        drawn = [rng.choice(N, rng.integers(0, 25)) for _ in range(5)]
        rectangles = [(drawn[0], drawn[1]), (drawn[2], drawn[2]), (drawn[3], drawn[4])]
        expected = np.zeros((N + TILE, N + TILE), bool)
        for rows, columns in rectangles:
            expected[np.ix_(rows, columns)] = True
        covered = np.zeros_like(expected, int)
        patches = matrix.patches(rectangles, most)
        for tile in (tile for patch in patches for tile in matrix.tiles(patch)):
            covered[tile.row * TILE :, tile.column * TILE :][:TILE, :TILE] += matrix.wanted(tile)
        if mirrored:
            expected, covered = np.triu(expected | expected.T), np.triu(covered)
        np.testing.assert_array_equal(covered, expected)
        itself = expected.trace() if reference is None else 0
        assert sum(map(matrix.pairs_in, patches)) == expected.sum() - itself
        assert len(patches) <= 2 * most


def test_a_million_clips_are_planned_in_few_patches():
    slots, matrix = np.arange(1_000_000), matrix_of(mirrored=True, tile=256)
    patches = matrix.patches([(slots, slots)], 2000)
    assert 500 < len(patches) <= 2100
    assert sum(map(matrix.pairs_in, patches)) == 1_000_000 * 999_999 // 2


@pytest.mark.parametrize("descriptor", [Rows(), Excess()])
@pytest.mark.parametrize("spans", [(3, 3), (3, 10**6), (10**6, 3)])
def test_a_lost_tile_is_found_and_mended_whatever_the_spans(
    toy_store, monkeypatch, descriptor, spans
):
    def run(clips):
        with dask.config.set({"ddlearn.tile-size": 4}):
            return ddlearn.distances(clips, descriptors=[descriptor])

    monkeypatch.setattr(tiles, "_PATCHES_PER_THREAD", 0)
    monkeypatch.setattr(tiles, "_MOST_PATCHES", spans[0])
    run(toy_store[:13])
    assert not ddlearn.info(toy_store).unfinished
    pairs = 435 if descriptor.symmetric else 870
    assert run(toy_store).attrs["pairs_reused"] == pairs * 78 // 435

    monkeypatch.setattr(tiles, "_MOST_PATCHES", spans[1])
    chunk_files(toy_store.url, "distances/*/distance/c/5/5")[0].unlink()
    lost = 6 if descriptor.symmetric else 12
    assert f"lacks {lost} of" in ddlearn.info(toy_store).unfinished[0]
    found, frames = run(toy_store), toy_store.frames.values
    assert (found.attrs["pairs_computed"], found.attrs["pairs_reused"]) == (lost, pairs - lost)
    np.testing.assert_allclose(found[:, :, 0], naive_distances(descriptor, frames, frames), 1e-5)
    assert not ddlearn.info(toy_store).unfinished
