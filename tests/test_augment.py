import pickle

import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from stylegrid import RandomStyle, Refused, Stylizer
from tests.helpers import distance, job, photo


@pytest.fixture
def augment(tmp_path):
    return RandomStyle(Stylizer(quality="draft", device="cpu"), job(tmp_path, 0, 3)["style"], p=1)


def test_every_kind_of_image_comes_back_as_its_kind_and_the_rest_passes_through(augment):
    tensor = v2.functional.pil_to_tensor(photo())
    picture = augment(photo())
    assert isinstance(picture, Image.Image) and distance(picture, photo()) > 10
    for image in (
        tensor,
        tensor / 255,
        tensor[:1],
        tensor.expand(2, -1, -1, -1),
        tv_tensors.Image(tensor),
    ):
        result = augment(image)
        assert (type(result), result.dtype, result.shape) == (type(image), image.dtype, image.shape)
        assert not result.equal(image)
    target = {
        "label": torch.tensor([3]),
        "boxes": tv_tensors.BoundingBoxes([[1, 2, 3, 4]], format="XYXY", canvas_size=(48, 64)),
        "mask": tv_tensors.Mask(torch.ones(3, 48, 64)),
    }
    after, image = v2.Compose([augment])(target, tensor)
    assert all(after[name] is target[name] for name in target) and not image.equal(tensor)


def test_a_seed_repeats_it_after_pickling_and_p_spares_images(augment):
    pixels, results = torch.rand(8, 3, 32, 32), []
    augment.p = 0.5
    for one in (augment, pickle.loads(pickle.dumps(augment))):
        torch.manual_seed(1)
        results.append(one(pixels))
    assert results[0].equal(results[1])
    assert 0 < (results[0] == pixels).flatten(1).all(1).sum() < 8


def test_it_draws_again_past_a_broken_style(augment, tmp_path):
    for number in range(2):
        (tmp_path / f"paintings/s{number}.png").write_bytes(b"junk")
    assert augment(torch.rand(16, 3, 32, 32)).isfinite().all()
    with pytest.raises(Refused, match="none of them"):
        RandomStyle(augment.stylizer, [tmp_path / "paintings/s0.png"], p=1)(photo())


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_it_works_in_a_data_loaders_workers(augment, start):
    images = [torch.rand(3, 32, 32) for _ in range(2)]
    augment(images[0])  # a fork must survive the threads that this starts
    loader = torch.utils.data.DataLoader(
        images, None, num_workers=1, collate_fn=augment, multiprocessing_context=start, timeout=120
    )
    assert all(not a.equal(b) for a, b in zip(loader, images, strict=True))


def test_a_clip_and_a_samples_images_get_one_draw_and_a_batch_one_each(augment):
    augment.point = augment.stylizer.point({"variant": {"between": [1, 10**6]}})
    image = tv_tensors.Image(photo())
    clip = augment(tv_tensors.Video(image[None].repeat(3, 1, 1, 1)))
    assert isinstance(clip, tv_tensors.Video) and len(augment.last_draws) == 1
    assert all(distance(frame, clip[0]) < 0.1 < distance(frame, image) for frame in clip)
    left, right = augment(image, image.clone())
    assert left.equal(right) and not left.equal(image)
    batch = augment(image[None].repeat(3, 1, 1, 1))
    assert len({draw.point.variant for draw in augment.last_draws}) == 3
    style, point = augment.last_draws[2]
    again = augment.stylizer.batch(image[None], augment.styles[style], variant=point.variant)
    assert distance(again[0], batch[2]) < 0.5


@pytest.mark.parametrize("mode", ["P", "L", "I", "I;16", "F", "1", "RGB"])
def test_a_pil_mask_or_depth_map_passes_through(augment, mode):
    labels = Image.new("L", photo().size)
    labels.paste(15, (10, 10, 30, 30))
    mask = labels.convert(mode)
    picture, after = augment(photo(), mask)
    assert after is mask and distance(picture, photo()) > 10
    sample = augment({"annotation": mask, "image": photo()})
    assert sample["annotation"] is mask and distance(sample["image"], photo()) > 10


def test_an_image_that_gets_no_style_is_untouched_and_transparency_stays(augment):
    image = photo()
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    assert distance(augment(image).getchannel("A"), image.getchannel("A")) == 0
    augment.p = 0
    assert augment(image) is image and augment.last_draws == [None]
