"""The training step, on one worker of any number. It knows nothing of Ray."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial

import torch
import torch.distributed as dist
from PIL import Image
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from stylegrid.config.train import Recipe
from stylegrid.errors import Stopped
from stylegrid.models import files as models
from stylegrid.models import networks
from stylegrid.render.devices import has_bfloat16
from stylegrid.train.data import Crops
from stylegrid.train.inputs import TrainInputs
from stylegrid.train.objective import Objective
from stylegrid.train.perceptual import Encoded, PerceptualLoss
from stylegrid.train.soap import Soap
from stylegrid.train.standalone_objective import StandaloneObjective
from stylegrid.train.vgg_objective import VggObjective
from styleops.kernels.optimize import optimize_for_inference, optimize_for_training

POOL_BATCHES = 16
READ_AHEAD_BATCHES = 4
WARM_UP_STEPS = 40
NORMALISING_CROPS = 32
MAX_BAD_STEPS_IN_A_ROW = 20


def rate_share(recipe: Recipe, step: int) -> float:
    shares = {
        "trapezoid": 2 * (1 - step / recipe.steps),
        "inverse": 1 / (1 + 5e-5 * step),
        "constant": 1,
    }
    return min(1, (step + 1) / WARM_UP_STEPS, shares[recipe.schedule])


def batches_of(step: int, reuse: int) -> tuple[int, int]:
    """The content batch and style batch of a step. A pool of batches meets in `reuse` rotations."""
    turns, place = divmod(step, POOL_BATCHES)
    pool, rotation = divmod(turns, reuse)
    return pool * POOL_BATCHES + place, pool * POOL_BATCHES + (place + rotation) % POOL_BATCHES


class Trainer:
    def __init__(self, inputs: TrainInputs, device: torch.device) -> None:
        self.recipe = recipe = inputs.recipe
        self.device, self.step, self.bad_steps = device, 0, 0
        self.rank, self.world = (dist.get_rank(), dist.get_world_size()) if _shared() else (0, 1)

        torch.manual_seed(recipe.seed)
        self.model = networks.StyleModel(inputs.card)
        if inputs.start:
            self._adopt(inputs.start)
        mixed = has_bfloat16(device)
        dtype = torch.bfloat16 if mixed else torch.float32
        optimize_for_training(self.model, device, dtype).requires_grad_()
        optimiser = partial(Soap, dtype=dtype) if recipe.optimiser == "soap" else torch.optim.Adam
        self.optimiser = optimiser(self.model.parameters(), lr=recipe.learning_rate)

        optimize = partial(optimize_for_training, dtype=dtype) if mixed else optimize_for_inference
        perceptual = PerceptualLoss(recipe, optimize(networks.vgg_of(inputs.vgg), device), mixed)
        teacher = networks.StyleModel.of(inputs.teacher) if inputs.teacher else None
        if teacher:
            optimize_for_training(teacher.requires_grad_(False), device, dtype)
        self.objective: Objective = (
            StandaloneObjective(self.model, perceptual, teacher)
            if recipe.standalone
            else VggObjective(self.model, perceptual)
        )

        sides = (recipe.size, recipe.crop)
        self.crops = [
            Crops(inputs.contents, *sides, (recipe.seed, 0)),
            Crops(inputs.styles, *sides, (recipe.seed, 1), recipe.style_size, recipe.bold_styles),
        ]
        if recipe.loss.normalised:
            crops = [self.crops[0].draw(number) for number in range(NORMALISING_CROPS)]
            perceptual.normalise(self.pixels_of(crops))
        # A step leaves out the draft's head or the full one's.
        self._terms: Callable[..., dict[str, Tensor]] = (
            DistributedDataParallel(self.objective, find_unused_parameters=recipe.standalone)
            if _shared()
            else self.objective
        )
        self._readers = ThreadPoolExecutor(4 if device.type == "cuda" else 1)
        self._reading = lru_cache(2 * (POOL_BATCHES + READ_AHEAD_BATCHES))(self._start_reading)
        self._encoded = lru_cache(4 * POOL_BATCHES if recipe.reuse > 1 else 0)(self._encode)

    def _adopt(self, start: models.ModelFile) -> None:
        """Take every weight that fits: a relu4_1 decoder can start from a relu3_3 one's stages."""
        own = self.model.state_dict()
        weights = networks.tensors(start.weights)
        fitting = {k: v for k, v in weights.items() if k in own and v.shape == own[k].shape}
        self.model.load_state_dict(fitting, strict=False)

    def _start_reading(self, stream: int, batch: int) -> list[Future[Image.Image]]:
        first = batch * self.recipe.batch
        draws = range(first + self.rank, first + self.recipe.batch, self.world)
        return [self._readers.submit(self.crops[stream].draw, number) for number in draws]

    def _encode(self, stream: int, batch: int) -> Encoded:
        crops = self._reading(stream, batch)
        for ahead in range(READ_AHEAD_BATCHES):
            self._reading(stream, batch + 1 + ahead)
        pixels = self.pixels_of([crop.result() for crop in crops])
        return self.objective.perceptual.encode(pixels, as_style=stream == 1)

    def pixels_of(self, crops: list[Image.Image]) -> Tensor:
        return networks.to_pixels(networks.uint8_of(crops).to(self.device))

    def advance(self) -> dict[str, float]:
        """Take one step and give its loss terms. A step that is not finite changes nothing."""
        recipe = self.recipe
        content, style = map(self._encoded, (0, 1), batches_of(self.step, recipe.reuse))
        method = recipe.method[(self.step + self.step // POOL_BATCHES) % len(recipe.method)]
        terms = self._terms(method, content, style, recipe.seed * recipe.steps + self.step)
        # Workers may hold unequal shares of the batch, and their gradients are averaged.
        total = torch.stack([values.sum() for values in terms.values()]).sum()
        self.optimiser.zero_grad()
        (total * self.world / recipe.batch).backward()
        norm = torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)

        self.optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate_share(recipe, self.step)
        self.step += 1
        if not norm.isfinite():
            self.bad_steps += 1
            if self.bad_steps >= min(MAX_BAD_STEPS_IN_A_ROW, recipe.steps):
                raise Stopped(f"The loss is not finite at step {self.step}. Lower learning_rate.")
            return {}
        self.bad_steps = 0
        self.optimiser.step()
        means = {name: values.mean().item() for name, values in terms.items()}
        return {"total": sum(means.values()), **means}

    def skipped_images(self) -> dict[str, str]:
        """Each unreadable image that any worker has met, with the reason. All must call this."""
        own = self.crops[0].skipped | self.crops[1].skipped
        everyone = [own] * self.world
        if _shared():
            dist.all_gather_object(everyone, own)
        return {name: reason for skipped in everyone for name, reason in skipped.items()}

    def state(self) -> dict[str, Tensor]:
        """With `step`, which sets the schedule and the data position, all that a resume needs."""
        state = {f"weights.{name}": value for name, value in self.model.state_dict().items()}
        for index, values in self.optimiser.state_dict()["state"].items():
            state |= {f"optimiser.{index}.{name}": value for name, value in values.items()}
        return state

    def restore(self, state: dict[str, Tensor], step: int) -> None:
        weights, optimiser = {}, self.optimiser.state_dict()
        for key, value in state.items():
            owner, _, name = key.partition(".")
            if owner == "weights":
                weights[name] = value
            else:
                index, _, name = name.partition(".")
                optimiser["state"].setdefault(int(index), {})[name] = value
        self.model.load_state_dict(weights)
        self.optimiser.load_state_dict(optimiser)
        self.step = step


def _shared() -> bool:
    return dist.is_initialized() and dist.get_world_size() > 1
