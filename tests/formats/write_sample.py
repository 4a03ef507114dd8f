"""Write the generated sample of a new format version. Never rewrite that of a released one.

python -m tests.formats.write_sample tests/formats/VERSION.zip
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import ddlearn

CHOICES = {
    "paper": {"preset": "paper", "settings": {"lds_order": 2}},
    "svm": {"preset": "best", "settings": {"classifier": "svm", "lds_order": 2}},
    "per_class": {
        "preset": "paper",
        "descriptors": ["lbp", "phog"],
        "settings": {"weighting": "per_class", "classifier": "logistic"},
    },
    "joint": {"method": "joint", "preset": "paper", "settings": {"n_words": 4, "n_regions": 3}},
}


def main(archive):
    frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 18, 18))
    frames, labels = frames[[0, 1, 4, 5]], labels[[0, 1, 4, 5]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels, groups=list("abcd"))
        expected = {
            "labels": labels.tolist(),
            "frame_sums": frames.sum(axis=(1, 2, 3)).tolist(),
            "distances": ddlearn.distances(clips, **CHOICES["paper"]).values.tolist(),
            "confidences": {},
        }
        for kind, choices in CHOICES.items():
            model = ddlearn.fit(clips, **choices)
            model.save(folder / f"{kind}.model")
            expected["confidences"][kind] = model.predict_proba(frames[:, ::-1, ::-1]).tolist()
        (folder / "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(archive.removesuffix(".zip"), "zip", folder)


if __name__ == "__main__":
    main(sys.argv[1])
