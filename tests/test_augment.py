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
