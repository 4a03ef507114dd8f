"""Random tidying of a folder, against a plain record of what each clip's label should be."""

import numpy as np
import pytest

import ddlearn
from ddlearn.api.stores import as_clips


class Desk:
    """A folder of clips, each of one grey level, and the corrections made to them."""

    def __init__(self, folder, seed):
        self.folder, self.rng = folder, np.random.default_rng(seed)
        self.levels, self.corrected, self.bin, self.made = {}, {}, [], 0
        # Never touched, so that each folder stays a class.
        for name in "abc":
            self.put(f"{name}/kept.npy", self.new())

    def new(self):
        self.made += 1
        return self.made

    def put(self, id_, level):
        (self.folder / id_).parent.mkdir(parents=True, exist_ok=True)
        np.save(self.folder / id_, np.full((2, 8, 8), level, np.uint8))
        self.levels[id_] = level

    def take(self, id_):
        (self.folder / id_).unlink()
        return self.levels.pop(id_)

    def ids(self):
        return [f"{name}/{n}.npy" for name in "abc" for n in range(2)]

    def tidy(self):
        """Move, swap or delete a file, or bring one in."""
        one, other = map(str, self.rng.choice(self.ids(), 2, replace=False))
        if one not in self.levels:
            self.put(one, self.bin.pop() if self.bin and self.rng.random() < 0.6 else self.new())
        elif self.rng.random() < 0.3:
            self.bin.append(self.take(one))
        else:
            level = self.take(one)
            if other in self.levels:
                self.put(one, self.take(other))
            self.put(other, level)

    def expected(self):
        return {id_: (n, self.corrected.get(n, id_[0])) for id_, n in self.levels.items()}


@pytest.mark.parametrize("seed", range(2))
def test_each_clip_keeps_its_correction_or_follows_its_folder(tmp_path, seed):
    desk, store, seen = Desk(tmp_path / "0", seed), tmp_path / "s.zarr", set()
    for turn in range(1, 16):
        before = dict(desk.levels)
        for _ in range(3):
            desk.tidy()
        present = set(desk.levels.values())
        for id_, level in desk.levels.items():  # new content in the place of old is an edit
            if level not in seen and before.get(id_) in desk.corrected.keys() - present:
                desk.corrected[level] = desk.corrected[before[id_]]
        seen |= present
        if turn % 5 == 0:
            desk.folder = desk.folder.rename(tmp_path / str(turn))
        as_clips(desk.folder, store=store)
        clips = ddlearn.open_store(store)
        found = {x.id: (clips.read(x.id).max(), x.label) for x in clips.items}
        assert found == desk.expected() and len(clips) == len(found)
        if (id_ := str(desk.rng.choice(desk.ids()))) in desk.levels:
            desk.corrected[desk.levels[id_]] = f"x{turn}"
            ddlearn.label(clips, {id_: f"x{turn}"})
