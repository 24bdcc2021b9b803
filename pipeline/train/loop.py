"""A training run from its latest checkpoint to its decoder. It runs with or without Ray."""

import json
import tempfile

import torch

from manifests import storage
from pipeline import networks
from pipeline.errors import Stopped
from pipeline.train import checkpoints
from pipeline.train.materials import Materials
from pipeline.train.monitor import Monitor
from pipeline.train.trainer import Trainer

FLOAT16_MAX = 65504


def train(materials: Materials, device: torch.device) -> None:
    recipe, trainer = materials.recipe, Trainer(materials, device)
    if checkpoint := storage.patiently(checkpoints.latest, recipe.output, materials.differences):
        trainer.restore(networks.tensors(checkpoint.state), checkpoint.step)
    with tempfile.TemporaryDirectory() as scratch:
        monitor = Monitor(materials, trainer, scratch) if trainer.rank == 0 else None
        if monitor and checkpoint:
            print(f"Resuming from step {trainer.step}.", flush=True)
        while trainer.step < recipe.steps:
            terms = trainer.advance()
            if monitor:
                monitor.note(terms)
            if trainer.step % recipe.checkpoint_every == 0 or trainer.step == recipe.steps:
                skipped = trainer.skipped_images()
                if monitor:
                    _checkpoint(materials, trainer, skipped)
                    monitor.review()
    if monitor:
        uri = f"{recipe.output}/decoder.safetensors"
        storage.patiently(storage.replace, uri, trainer.trained.to_bytes())


def _checkpoint(materials: Materials, trainer: Trainer, skipped: dict[str, str]) -> None:
    output, state = materials.recipe.output, trainer.state()
    weights_fit = all(weight.abs().max() < FLOAT16_MAX for weight in trainer.trained.parameters())
    if not (weights_fit and all(x.isfinite().all() for x in state.values())):
        raise Stopped(f"Training diverged by step {trainer.step}. Lower learning_rate.")
    checkpoint = checkpoints.Checkpoint(trainer.step, networks.arrays(state))
    checkpoints.save(output, materials.card.recipe, checkpoint)
    if skipped:
        uri = f"{output}/skipped.json"
        if storage.patiently(storage.find, uri):
            skipped = json.loads(storage.patiently(storage.read, uri)) | skipped
        storage.patiently(storage.replace, uri, json.dumps(skipped, indent=2).encode())
        print(f"Skipped {len(skipped)} unreadable images so far; {uri} lists them.", flush=True)
