"""Files, tars, Parquet and packing share the rules for what is outdated, deleted or repaired."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import stylegrid
from stylegrid import Refused
from stylegrid_manifests import storage
from tests.datasets import KINDS, DataSet, members_of, noise, put, snapshot
from tests.helpers import command, rows_of

HALF = {"grid": {"abstraction": 0, "alpha": 0.5}}


@pytest.fixture(params=KINDS)
def done(request, tmp_path):
    data = DataSet(tmp_path, request.param)
    assert stylegrid.run(data.keys).made == 6
    return data


def verified(data, *options):
    return command("verify", data.out, *options)


@pytest.mark.parametrize("way", ["directly", "a linked folder", "linked files"])
def test_no_run_changes_what_it_reads(done, tmp_path, way):
    content, before = done.out / "images", snapshot(done.out / "images")
    if way == "a linked folder":
        os.symlink(content, content := tmp_path / "alias")
    elif way == "linked files":
        content = shutil.copytree(content, tmp_path / "links", copy_function=os.symlink)
    keys = done.keys | HALF | {"content": str(content), "shard_size": None}
    with pytest.raises(Refused, match="lies inside"):
        stylegrid.run(keys, replace=True)
    assert snapshot(done.out / "images") == before


@pytest.mark.parametrize(
    "part", [{"limit": 2}, {"include": "c*"}, {"exclude": ["d*", "f*"]}], ids=str
)
def test_what_a_run_leaves_out_stays(done, part):
    if done.kind == "packed" and "limit" not in part:
        with pytest.raises(Refused, match="which this run leaves out"):
            stylegrid.run(done.keys | HALF | part, replace=True)
    else:
        assert stylegrid.run(done.keys | HALF | part, replace=True).made == 2
        assert sorted(recipe["alpha"] for recipe, _, _ in done.results()) == [0.5] * 2 + [1] * 4
    done.assert_is_current()
    assert verified(done).exit_code == 0


def test_a_changed_image_needs_replace_and_is_rendered_alone(done):
    done.edit("d/d0", seed=1)
    assert "outdated" in verified(done).output
    with pytest.raises(Refused, match="--replace"):
        stylegrid.run(done.keys)
    assert stylegrid.run(done.keys, replace=True).made == 1
    done.assert_is_current()
    assert verified(done).exit_code == 0


def test_a_corrected_label_is_noticed_and_follows_without_rendering(done):
    done.edit("d/d0", remark="+")
    assert "outdated: 1 file" in verified(done).output
    assert stylegrid.run(done.keys).made == 0
    done.assert_is_current()
    assert verified(done).exit_code == 0


def test_an_input_that_was_only_copied_has_not_changed(done, tmp_path):
    shutil.copytree(
        shutil.move(done.folder, tmp_path / "old"), done.folder, copy_function=shutil.copy
    )
    before = snapshot(done.out / "images")
    done.outputs()[0].unlink()
    assert "outdated" not in verified(done).output
    assert verified(done, "--repair").exit_code == 0
    assert stylegrid.run(done.keys).made == 0
    assert snapshot(done.out / "images") == before


def test_an_input_that_has_left_takes_its_pictures_only_with_replace(done):
    done.remove("d")
    with pytest.raises(Refused, match="--replace"):
        stylegrid.run(done.keys)
    stylegrid.run(done.keys, replace=True)
    done.assert_is_current()
    assert verified(done).exit_code == 0


def test_repair_restores_what_was_recorded_after_the_source_has_grown(done):
    before = snapshot(done.out / "images")
    done.edit("b/b0", seed=1)
    done.outputs()[1].unlink()
    assert verified(done, "--repair").exit_code == 0
    assert snapshot(done.out / "images") == before


def test_repair_refuses_what_it_cannot_restore(done):
    for path in done.outputs():
        path.unlink()
    done.edit("d/d0", seed=1)
    assert "cannot be restored" in verified(done, "--repair").output
    assert len(rows_of(done.out)) == 6 and 0 < len(done.results()) < 6
    assert not any(label.startswith("d/d0") for _, label, _ in done.results())


def test_a_root_is_made_again_from_its_records_and_other_copies(done, tmp_path):
    published, mine = tmp_path / "published", tmp_path / "mine"
    for name in ("manifest", "copies", "models"):
        if (done.out / name).exists():
            shutil.copytree(done.out / name, published / name)
    before, ids = snapshot(done.out / "images"), {row["id"] for row in rows_of(done.out)}
    shutil.rmtree(done.out)
    done.folder, done.out = Path(shutil.move(done.folder, mine)), tmp_path / "new"
    styles = shutil.move(tmp_path / "paintings", tmp_path / "art")
    put(f"{styles}/further/s0.png", noise(1))
    done.edit("b/b0", seed=1)
    again = (
        "again",
        published,
        "--all",
        "--content",
        mine,
        "--style",
        styles,
        "--output",
        done.out,
    )

    away = shutil.move(done.path_of("c"), tmp_path / "away")
    sound = snapshot(mine)
    done.edit("d/d0", seed=1)
    first = command(*again)
    assert first.exit_code == 1 and verified(done).exit_code == 1
    assert "is not there" in first.output and f"{mine}/c" in first.output
    assert "differs" in first.output and f"{mine}/d" in first.output

    shutil.move(away, done.path_of("c"))
    for name, data in sound.items():
        put(mine / name, data)
    assert command(*again).exit_code == 0
    assert snapshot(done.out / "images") == before
    assert {row["id"] for row in rows_of(done.out)} == ids
    assert "0 made, 6 already done" in command(*again).output
    assert verified(done).exit_code == 0
    shutil.rmtree(f"{styles}")
    put(f"{styles}/s0.png", noise(2))
    assert "none of the root's styles" in command(*again).output


@pytest.mark.parametrize(
    ("kind", "records"), [("files", "manifest"), ("tars", "manifest"), ("files", "copies")]
)
def test_no_recorded_path_leads_out_of_the_root(tmp_path, kind, records):
    data = DataSet(tmp_path, kind)
    stylegrid.run(data.keys)
    for path in data.out.glob(f"{records}/*.parquet"):
        table, old, new = pq.read_table(path), "images/", "images/../../beside/"
        paths = pc.replace_substring(table["path"], old, new)
        notes = {k: v.decode().replace(old, new) for k, v in table.schema.metadata.items()}
        table = table.set_column(table.column_names.index("path"), "path", paths)
        pq.write_table(table.replace_schema_metadata(notes), path)
    inputs = ("--content", data.folder, "--style", data.keys["style"])
    again = command("again", data.out, "--all", *inputs, "--output", tmp_path / "new")
    for result in (again, verified(data, "--repair")):
        assert records == "copies" or "outside images/" in result.output
    assert not (tmp_path / "beside").exists()


def test_classes_are_numbered_by_the_sources_folders(tmp_path):
    data = DataSet(tmp_path, "packed")
    (data.folder / "e").mkdir()
    stylegrid.run(data.keys | {"exclude": "/c"})
    members = {k: v for path in data.outputs() for k, v in members_of(path).items()}
    assert (members["d/d0.cls"], members["f/f0.cls"]) == (b"1", b"3")
    data.assert_labels_fit()
    (data.folder / "a").mkdir()
    with pytest.raises(Refused, match="--replace"):
        stylegrid.run(data.keys | {"exclude": "/c"})
    with pytest.raises(Refused, match="which this run leaves out"):
        stylegrid.run(data.keys | {"exclude": "/c", "limit": 1}, replace=True)


class Killed(BaseException):
    pass


class History(RuleBasedStateMachine):
    """Whatever is done to a root and its inputs, no input changes and no label is misplaced."""

    def __init__(self, kind):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.data = DataSet(Path(self.folder.name), kind)
        stylegrid.run(self.data.keys)
        self.inputs = snapshot(self.data.folder)

    @rule(
        alpha=st.sampled_from([1, 0.5]),
        part=st.sampled_from([{}, {"limit": 1}, {"limit": 3}, {"exclude": "d*"}]),
        replace=st.booleans(),
        writes=st.none() | st.integers(0, 12),
    )
    def run(self, alpha, part, replace, writes):
        keys = self.data.keys | part | {"grid": {"abstraction": 0, "alpha": alpha}}
        before = {label.split()[0] for _, label, _ in self.data.results() if label}
        with contextlib.suppress(Refused, Killed), self.killed_after(writes):
            if not stylegrid.run(keys, replace=replace).failed:
                after = [label.split()[0] for _, label, _ in self.data.results() if label]
                assert len(after) == len(set(after))
                assert before & self.data.samples.keys() <= set(after)

    @contextlib.contextmanager
    def killed_after(self, writes):
        """Each later change to the store fails, as if the process had gone."""
        left = [float("inf") if writes is None else writes]

        def failing(change):
            def counted(*arguments):
                left[0] -= 1
                if left[0] < 0:
                    raise Killed
                return change(*arguments)

            return counted

        names = ("create", "upload", "replace", "update", "move", "remove")
        with mock.patch.multiple(storage, **{x: failing(getattr(storage, x)) for x in names}):
            yield

    @rule(
        name=st.sampled_from(["b/b0", "c/c0", "d/d1", "f/f2"]),
        seed=st.integers(0, 3),
        remark=st.sampled_from("-+"),
    )
    def edit(self, name, seed, remark):
        self.data.edit(name, seed, remark)
        self.inputs = snapshot(self.data.folder)

    @rule()
    def remove(self):
        self.data.remove("d")
        self.inputs = snapshot(self.data.folder)

    @rule(place=st.integers(0, 5))
    def lose(self, place):
        if outputs := self.data.outputs():
            outputs[place % len(outputs)].unlink()

    @rule()
    def repair(self):
        before = {(row["id"], row["path"]) for row in rows_of(self.data.out)}
        verified(self.data, "--repair")
        assert {(row["id"], row["path"]) for row in rows_of(self.data.out)} == before

    @invariant()
    def holds(self):
        assert snapshot(self.data.folder) == self.inputs
        self.data.assert_labels_fit()

    def teardown(self):
        with self.folder:
            assert stylegrid.run(self.data.keys, replace=True).failed == 0
            verified(self.data, "--repair")
            self.data.assert_is_current()


@pytest.mark.parametrize("kind", ["files", "tars", "parquet", "packed"])
def test_any_history_keeps_the_inputs_and_the_labels(kind):
    brief = settings(max_examples=6, stateful_step_count=10)
    run_state_machine_as_test(lambda: History(kind), settings=brief)
