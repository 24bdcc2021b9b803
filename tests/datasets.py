"""One small labelled data set, kept as files, tars or Parquet, or packed by the job."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from stylegrid.io import encoding
from stylegrid.plan.inputs.files import md5
from tests.helpers import file_of, quick_job

KINDS = ["files", "tars", "gzipped", "parquet", "packed"]
SUFFIXES = {"tars": "tar", "gzipped": "tar.gz", "parquet": "parquet"}


def noise(seed, size=(24, 16), kind="PNG"):
    values = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    return file_of(Image.fromarray(values), kind)


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data.encode() if isinstance(data, str) else data)


def tar_of(members, mode="w"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(data), 1234
            archive.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def members_of(path):
    with tarfile.open(path) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class DataSet:
    """Three groups of two samples. A group is a class folder or a shard.

    Each label is the sample's name, the start of its image's digest, and a remark to correct.
    """

    def __init__(self, folder, kind):
        self.kind, self.folder, self.out = kind, folder / "data", folder / "out"
        self.samples = {
            f"{group}/{group}{n}": [n + ord(group) * 2, "-"] for group in "cdf" for n in range(2)
        }
        self.keys = quick_job(folder, 0, 1, content=str(self.folder), layout="mirror")
        self.keys |= {} if kind in SUFFIXES else {"copy": "*.txt"}
        self.keys |= {"shard_size": 2} if kind == "packed" else {}
        for group in "cdf":
            self.write(group)

    def label(self, name):
        seed, remark = self.samples[name]
        return f"{name} {md5(noise(seed))[:12]} {remark}"

    def path_of(self, group):
        return self.folder / (f"{group}.{SUFFIXES[self.kind]}" if self.kind in SUFFIXES else group)

    def write(self, group):
        own = {name: noise(x[0]) for name, x in self.samples.items() if name.startswith(group)}
        members = {
            f"{name}.{kind}": data
            for name, image in own.items()
            for kind, data in (("png", image), ("txt", self.label(name).encode()))
        }
        path = self.path_of(group)
        self.folder.mkdir(exist_ok=True)
        if self.kind not in SUFFIXES:
            shutil.rmtree(path, ignore_errors=True)
            for name, data in members.items():
                put(self.folder / name, data)
        elif not own:
            path.unlink(missing_ok=True)
        elif self.kind == "parquet":
            pq.write_table(
                pa.table({"png": list(own.values()), "txt": list(map(self.label, own))}), path
            )
        else:
            put(path, tar_of(members, "w:gz" if self.kind == "gzipped" else "w"))

    def edit(self, name, seed=None, remark=None):
        """Adds the sample if it is new."""
        old = self.samples.get(name, [0, "-"])
        self.samples[name] = [seed or old[0], remark or old[1]]
        self.write(name[0])

    def remove(self, group):
        self.samples = {name: x for name, x in self.samples.items() if name[0] != group}
        self.write(group)

    def outputs(self):
        """The files of pictures, or the shards."""
        return sorted(x for x in self.out.glob("images/**/*.*") if x.suffix != ".txt")

    def results(self):
        """Each stylized sample's recipe, label and `.cls`, as a loader finds them."""
        found = []
        for path in self.outputs():
            if self.kind == "files":
                label = path.with_suffix(".txt")
                found.append(
                    (path.read_bytes(), label.read_text() if label.exists() else None, None)
                )
            elif self.kind == "parquet":
                found += [(row["png"], row["txt"], None) for row in pq.read_table(path).to_pylist()]
            else:
                members = members_of(path)
                for key in (name[:-4] for name in members if name.endswith(".png")):
                    found.append(
                        (
                            members[f"{key}.png"],
                            members[f"{key}.txt"].decode(),
                            members.get(f"{key}.cls"),
                        )
                    )
        return [(json.loads(encoding.description_of(data)), *rest) for data, *rest in found]

    def assert_labels_fit(self):
        for recipe, label, number in self.results():
            assert label is None or label.split()[1] == recipe["content"]["digest"][:12]
            if self.kind == "packed":
                classes = json.loads((self.out / "manifest/_classes.json").read_text())
                assert classes[int(number)] == label[0]

    def assert_is_current(self):
        self.assert_labels_fit()
        assert sorted(label for _, label, _ in self.results()) == sorted(
            map(self.label, self.samples)
        )
