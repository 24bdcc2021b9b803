"""A training run from its latest checkpoint to its decoder. It runs with or without Ray."""

import json
import tempfile

import torch

from stylegrid.errors import Stopped
from stylegrid.models import networks
from stylegrid.train import checkpoints
from stylegrid.train.inputs import TrainInputs
from stylegrid.train.monitor import Monitor
from stylegrid.train.trainer import Trainer
from stylegrid_manifests import storage

FLOAT16_MAX = 65504


def train(inputs: TrainInputs, device: torch.device) -> None:
    recipe, trainer = inputs.recipe, Trainer(inputs, device)
    if checkpoint := checkpoints.latest(recipe.output):
        trainer.restore(networks.tensors(checkpoint.state), checkpoint.step)
    with tempfile.TemporaryDirectory() as scratch:
        monitor = Monitor(inputs, trainer, scratch) if trainer.rank == 0 else None
        if monitor and checkpoint:
            print(f"Resuming from step {trainer.step}.", flush=True)
        elif monitor:
            monitor.review()  # of step 0, against which a gain shows
        while trainer.step < recipe.steps:
            terms = trainer.advance()
            if monitor:
                monitor.note(terms)
            if trainer.step % recipe.checkpoint_every == 0 or trainer.step == recipe.steps:
                skipped = trainer.skipped_images()
                if monitor:
                    _checkpoint(inputs, trainer, skipped)
                    monitor.review()
    if monitor:
        uri = f"{recipe.output}/decoder.safetensors"
        storage.replace(uri, trainer.model.to_bytes())


def _checkpoint(inputs: TrainInputs, trainer: Trainer, skipped: dict[str, str]) -> None:
    output, state = inputs.recipe.output, trainer.state()
    weights_fit = all(weight.abs().max() < FLOAT16_MAX for weight in trainer.model.parameters())
    if not (weights_fit and all(x.isfinite().all() for x in state.values())):
        raise Stopped(f"Training diverged by step {trainer.step}. Lower learning_rate.")
    checkpoint = checkpoints.Checkpoint(trainer.step, inputs.card.recipe, networks.arrays(state))
    checkpoints.save(output, checkpoint)
    if skipped:
        uri = f"{output}/skipped.json"
        if storage.find(uri):
            skipped = json.loads(storage.read(uri)) | skipped
        storage.replace(uri, json.dumps(skipped, indent=2).encode())
        print(f"Skipped {len(skipped)} unreadable images so far; {uri} lists them.", flush=True)
