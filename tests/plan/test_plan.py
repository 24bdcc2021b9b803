import collections
import itertools
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylegrid import cluster
from stylegrid.config.axes import AXES, NEUTRAL, Point
from stylegrid.config.grid import Grid
from stylegrid.config.stylize import WorkerConfig
from stylegrid.errors import Refused, Stopped
from stylegrid.execute.chunks import ChunkSizer, chunks_of
from stylegrid.execute.committer import Committer
from stylegrid.execute.resources import fit_resources
from stylegrid.plan.inputs.files import Input, InputSet
from stylegrid.plan.missing.diff import diff_plan
from stylegrid.plan.pictures.draws import draw_styles
from stylegrid.plan.pictures.job import Failure, Outcome
from stylegrid.plan.pictures.spec_plan import SpecPlan
from stylegrid.plan.pictures.tasks import Output, Task
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests.helpers import job, parsed


def tasks(keys):
    return list(SpecPlan(parsed(keys)).tasks(()))


def ids(keys):
    return {output.id for task in tasks(keys) for output in task.outputs}


def names(keys):
    return sorted({task.inputs.content.name for task in tasks(keys)})


def draw(seed, name, pool, copies, broken):
    return draw_styles(seed, name, range(pool), copies, lambda style: True, broken.__contains__)


def touch(folder, *files):
    for name in files:
        storage.replace(f"{folder}/{name}", name.encode())


def test_ids_ignore_spelling_order_workers_and_place(tmp_path):
    one = job(tmp_path / "one", grid={"alpha": [1, 0.5]})
    other = job(
        tmp_path / "other", workers=7, grid={"beta": {"lower": 1.0}, "alpha": ["5e-1", 1.0, 1]}
    )
    assert ids(one) == ids(other)
    assert len(ids(one)) == 4


@pytest.mark.parametrize(
    "change",
    [
        *(
            {"size": 32},
            {"style_size": 32},
            {"method": "adain"},
            {"quality": "draft"},
            {"format": "webp"},
        ),
        *({"grid": {axis: 2 if axis == "variant" else 0.4}} for axis in (*AXES, "beta")),
    ],
    ids=str,
)
def test_whatever_decides_the_picture_changes_its_id(tmp_path, change):
    keys = job(tmp_path)
    assert not ids(keys) & ids(keys | change)


def test_a_bands_edges_count_and_its_name_does_not(tmp_path):
    keys = job(tmp_path)
    halved = ids(keys | {"grid": {"beta": {"upper": 0.5}}})
    assert halved == ids(
        keys | {"bands": {"top": {"variance": [0, 0.5]}}, "grid": {"beta": {"top": 0.5}}}
    )
    assert halved != ids(keys | {"bands": {"upper": [0, 8]}, "grid": {"beta": {"upper": 0.5}}})


def test_sources_patterns_and_filters(place):
    keys = job(f"{place}/shoot [1]", contents=0)
    folder = keys["content"]
    touch(folder, "a.JPEG", "b[1].png", "c.heic", "cats/d.jpg", "cats/e_mask.png")
    touch(folder, "._a.jpg", "notes.txt", ".cache/f.jpg", "__MACOSX/g.jpg")
    assert names(keys) == ["a.JPEG", "b[1].png", "c.heic", "cats/d.jpg", "cats/e_mask.png"]
    assert names(keys | {"content": f"{folder}/b[1].png"}) == ["b[1].png"]
    assert names(keys | {"content": f"{folder}/*.png"}) == ["b[1].png"]
    assert names(keys | {"content": f"{folder}/**/*.png"}) == ["b[1].png", "cats/e_mask.png"]
    assert names(keys | {"include": "cats", "exclude": "*_mask.*"}) == ["cats/d.jpg"]
    touch(folder, "cats/old/h.jpg")
    assert names(keys | {"exclude": "cats/*"}) == ["a.JPEG", "b[1].png", "c.heic"]
    assert "cats/d.jpg" in names(keys | {"exclude": "./d.jpg"})
    with pytest.raises(Refused, match="matches no image"):
        tasks(keys | {"content": f"{folder}/*.gif"})


def test_an_output_inside_the_inputs_is_refused(tmp_path):
    keys = job(tmp_path)
    os.symlink(keys["content"], tmp_path / "alias")
    for output in (f"{keys['content']}/out", f"{tmp_path}/alias/out"):
        with pytest.raises(Refused, match="lies inside"):
            tasks(keys | {"output": output})
    assert tasks(keys | {"content": f"{keys['content']}/*.png", "output": f"{keys['content']}/out"})


def test_two_inputs_that_would_share_a_name_are_refused(tmp_path):
    keys = job(tmp_path, layout="mirror", format="png")
    touch(keys["content"], "p0.jpg")
    with pytest.raises(Refused, match=r"would both be saved as images/p0\.png"):
        diff_plan(SpecPlan(parsed(keys)))


@pytest.mark.parametrize(
    ("bands", "message"),
    [
        ({"a": [0, 9], "b": [8, 20]}, "overlap"),
        ({"a": [0, 300]}, "256 components"),
        ({"a": [0, 9], "b": {"variance": [0.5, 1]}}, "or none"),
    ],
)
def test_bands_that_do_not_fit_are_refused(tmp_path, bands, message):
    with pytest.raises(Refused, match=message):
        tasks(job(tmp_path, bands=bands))


def test_a_contents_draw_does_not_depend_on_the_other_contents(tmp_path):
    def draws(keys):
        return {
            (t.inputs.content.name, t.inputs.styles[0].name, t.outputs[0].point.alpha)
            for t in tasks(keys)
        }

    keys = job(tmp_path, 12, 6, styles_per_image=2, grid={"alpha": {"between": [0.2, 0.6]}})
    assert draws(keys | {"include": "p1*"}) < draws(keys)
    assert draws(keys) != draws(keys | {"seed": 1})
    alphas = {alpha for _, _, alpha in draws(keys)}
    assert len(alphas) > 20 and min(alphas) >= 0.2 and max(alphas) <= 0.6
    styles = [task.inputs.styles for task in tasks(keys)]
    assert len(list(itertools.groupby(styles))) == len(set(styles))


@given(st.integers(), st.text(), st.integers(1, 4), st.sets(st.integers(0, 39), max_size=4))
def test_a_broken_style_changes_only_the_picks_that_fell_on_it(seed, name, copies, broken):
    before, after = (draw(seed, name, 40, copies, known) for known in ((), broken))
    assert len(set(after) - broken) == copies
    assert all(old == new or old in broken for old, new in zip(before, after, strict=True))


def test_draws_are_even():
    counts = collections.Counter(draw(0, f"{n}.jpg", 10, 1, ())[0] for n in range(5000))
    assert min(counts.values()) > 420 and max(counts.values()) < 580 and len(counts) == 10


def test_one_bad_style_with_many_contents_does_not_stop_a_run_but_many_do(tmp_path):
    def fail(styles, drawn):
        committer = Committer(open_root(str(tmp_path)), "run")
        for number in range(150):
            style = Input(f"s{number % styles}", "", f"{number % styles}")
            task = Task(
                InputSet(Input(f"c{number}", "", ""), (style,)), [Output(f"{number}", "", None)]
            )
            committer.add(
                Outcome(failures=[Failure(task._replace(drawn=drawn), style, "junk", lasting=True)])
            )
        committer.stop_if_hopeless(1000)

    for drawn in (False, True):
        fail(1, drawn)
        with pytest.raises(Stopped, match="junk"):
            fail(150, drawn)


def test_a_blends_mean_follows_its_bands():
    grid = Grid(mix={"upper": [3, 1], "lower": [1, 3]})
    assert next(grid.points(("upper", "lower"), 2, {})).mix == (
        (0.5, 0.75, 0.25),
        (0.5, 0.25, 0.75),
    )


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(1, 90))),
    st.integers(1, 50),
)
def test_chunks_are_bounded_and_hold_every_output_once(entries, budget):
    numbers = itertools.count()
    planned = [Task(InputSet(c, (s,)), list(itertools.islice(numbers, n))) for c, s, n in entries]
    chunks = [
        [output for task in chunk.tasks for output in task.outputs]
        for chunk in chunks_of(planned, lambda: budget)
    ]
    assert list(itertools.chain(*chunks)) == list(range(next(numbers)))
    assert all(0 < len(chunk) <= budget for chunk in chunks)


def test_chunks_grow_while_they_are_quick_and_shrink_at_the_end():
    sizer = ChunkSizer(10**6, 10**6)
    usual = sizer.budget(8)
    for _ in range(20):
        sizer.returned(sizer.budget(8) // 6, 0.1)
    assert 16 * usual < sizer.budget(8) <= 4096
    sizer.returned(1, 1)  # a small chunk is quick even on a slow worker
    assert sizer.budget(8) == usual
    sizer.pictures_left = 8
    assert 0 < sizer.budget(8) < usual / 4


@pytest.mark.parametrize(
    ("worker_config", "nodes", "expected"),
    [
        ({}, [{"CPU": 8, "memory": 2**36}], (8, 1, 0)),
        ({}, [{"CPU": 8, "memory": 2**32}], (2, 4, 0)),
        ({"workers": 2}, [{"CPU": 8}], (2, 4, 0)),
        ({}, [{"CPU": 4}, {"CPU": 16, "GPU": 4}], (4, 4, 1)),
        ({"workers": 6}, [{"CPU": 12, "GPU": 2}], (6, 2, 0.333)),
        ({"workers": 5, "gpus_per_worker": 1}, [{}], (5, 1, 1)),
    ],
)
def test_workers_fit_the_cluster(worker_config, nodes, expected):
    assert fit_resources(WorkerConfig(**worker_config), nodes, 100) == expected


@pytest.mark.parametrize(
    "text",
    [
        "content,style,alpha,id\nphotos/p0.png,paintings/s0.png,0.5,007\n",
        "\ufeffMy pairs;;;\r\n;;;\r\nContent ;STYLE;Alpha;id;\r\n"
        '"photos/p0.png"; paintings/s0.png;0,5;007;\r\n;;;\r\n',
        "content\tstyle\talpha\tid\nphotos\\p0.png\tpaintings\\s0.png\t50%\t007",
    ],
)
def test_pairs_as_a_spreadsheet_saves_them(tmp_path, text):
    output = job(tmp_path)["output"]
    (tmp_path / "pairs.csv").write_bytes(text.encode())
    (task,) = tasks({"pairs": f"{tmp_path}/pairs.csv", "output": output})
    assert (task.inputs.content.name, task.outputs[0].point.alpha) == ("photos/p0.png", 0.5)
    assert task.extra == {"pair_id": "007"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"a.png,b.png", "needs a header"),
        (b"content,style\ncaf\xe9.png,b.png", "not UTF-8"),
        (b"content,style\nphotos/p0.png,", "row 2: content or style is empty"),
        (b"content,style\na,b,c", "row 2 has more cells"),
        (b"content,style,alpha\na,b,2", "row 2: alpha must be"),
        (b'content,style,label\nphotos/p0.png,b,"cat\nphotos/p1.png,b,dog', "row 2: a quote"),
        (b'content,style,label\nphotos/p0.png,b,"cat\nphotos/p1.png,b,"dog"', "row 2: a quote"),
        (b'content,style,label\nphotos/p0.png,b,"cat\nphotos/p1.png,b.png,dog"', "row 2: a quote"),
        (b"content,style\np0.png,s0.png", "nor is any other"),
        (b"content,style,label\nphotos/p0.png,b,1\nphotos/p0.png,b,2", "row 3: an earlier row"),
    ],
)
def test_an_ambiguous_pair_list_names_the_cause(tmp_path, text, message):
    output = job(tmp_path)["output"]
    (tmp_path / "pairs.csv").write_bytes(text)
    with pytest.raises(Refused, match=message):
        tasks({"pairs": f"{tmp_path}/pairs.csv", "output": output})


def test_a_listed_contents_name_does_not_depend_on_the_other_rows(tmp_path):
    keys = {"pairs": f"{tmp_path}/lists/pairs.csv", "output": job(tmp_path)["output"]}
    storage.replace(keys["pairs"], b"content,style\n../photos/p0.png,../paintings/s0.png")
    assert names(keys) == ["photos/p0.png"]


def test_parquet_pairs_keep_their_types_and_may_blend(tmp_path):
    output = job(tmp_path, styles=2)["output"]
    columns = {
        "content": ["photos/p0.png"],
        "style": [["paintings/s0.png", "paintings/s1.png"]],
        "label": [3],
    }
    pq.write_table(pa.table(columns), tmp_path / "pairs.parquet")
    (task,) = tasks({"pairs": f"{tmp_path}/pairs.parquet", "output": output})
    assert (len(task.inputs.styles), task.extra) == (2, {"label": 3})


@pytest.mark.parametrize("axis", AXES)
def test_an_axis_at_its_neutral_value_changes_no_id(tmp_path, axis):
    keys = job(tmp_path, layout="mirror")
    assert ids(keys) == ids(keys | {"grid": {axis: NEUTRAL[axis]}})


def test_a_grid_paints_large_shapes_and_a_mirror_keeps_its_own(tmp_path):
    grid, mirror = (tasks(job(tmp_path, layout=x))[0].outputs[0].point for x in ("grid", "mirror"))
    assert (grid.abstraction, mirror.abstraction) == (0.3, 0)


def test_one_range_for_all_bands_is_drawn_once_and_variants_are_whole(tmp_path):
    drawn = {"between": [0.2, 0.8]}
    keys = job(tmp_path, 12, layout="mirror", grid={"beta": drawn, "variant": {"between": [1, 3]}})
    points = [task.outputs[0].point for task in tasks(keys)]
    assert all(point.beta[1] == point.beta[2] != 1 for point in points)
    assert {repr(point.variant) for point in points} == {"1", "2", "3"}
    apart = tasks(keys | {"grid": {"beta": {"upper": drawn, "lower": drawn}}})
    assert all(len(set(task.outputs[0].point.beta)) == 3 for task in apart)


def test_a_limit_takes_the_first_contents_with_the_whole_jobs_ids(tmp_path):
    keys = job(tmp_path, 5, 3, styles_per_image=1)
    assert names(keys | {"limit": 2}) == ["p0.png", "p1.png"]
    assert ids(keys | {"limit": 2}) < ids(keys)


def test_large_images_get_fewer_workers():
    nodes = [{"CPU": 8, "memory": 16 * 2**30}]
    small, large = (fit_resources(WorkerConfig(), nodes, 100, n).workers for n in (0, 50 * 10**6))
    assert small == 8 and large <= 4
    assert fit_resources(WorkerConfig(), nodes, 100, best=True).workers == 4


@pytest.mark.parametrize(("chip", "workers"), [("M2", 10), ("M3-Pro", 10), ("M60", 1), ("L4", 1)])
def test_apples_graphics_cores_are_no_gpu(chip, workers):
    node = cluster.usable({"CPU": 10, "GPU": 1, "memory": 2**36, f"accelerator_type:{chip}": 1})
    assert fit_resources(WorkerConfig(), [node], 100).workers == workers


def test_every_axis_is_a_column_of_a_pair_list(tmp_path):
    keys = {"pairs": f"{tmp_path}/pairs.csv", "output": job(tmp_path, styles=2)["output"]}
    values = {axis: 2 if axis == "variant" else 0.9 for axis in AXES}
    header = ",".join(values).replace("_", " ").title()
    cells = ",".join(map(str, values.values()))
    text = f"content,style,{header}\nphotos/p0.png,paintings/s0.png,{cells}"
    storage.replace(keys["pairs"], text.encode())
    (task,) = tasks(keys)
    assert task.outputs[0].point == Point(**values, beta=(1, 1, 1), mix=((1, 1, 1),))
    storage.replace(keys["pairs"], text.replace(",2", ",1.000").encode())
    with pytest.raises(Refused, match="row 2: variant must be a whole number"):
        tasks(keys)

    blend = {"content": ["photos/p0.png"], "style": [["paintings/s0.png", "paintings/s1.png"]]}
    pq.write_table(pa.table(blend | {"mix": ["1:3"], "mix_upper": [[1, 0]]}), keys["pairs"])
    assert tasks(keys)[0].outputs[0].point.mix[0] == (0.625, 1, 0.25)
