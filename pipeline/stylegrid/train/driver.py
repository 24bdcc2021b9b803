"""A recipe carried out: in this process if it needs one worker here, else with Ray Train."""

import json
import math
import os
import tempfile

import torch

from stylegrid import cluster
from stylegrid.config.stylize import WorkerConfig
from stylegrid.config.train import Recipe
from stylegrid.errors import Refused, Stopped
from stylegrid.execute.resources import fit_resources
from stylegrid.io.locations import refusing
from stylegrid.render import devices
from stylegrid.train import loop
from stylegrid.train.inputs import TrainInputs, gather
from stylegrid_manifests import storage
from stylegrid_manifests.root import unique_name

MAX_RESTARTS = 10


def train(recipe: Recipe) -> str:
    """Gives the decoder's location."""
    output, decoder = recipe.output, f"{recipe.output}/decoder.safetensors"
    cluster.require_supported_system()
    cluster.refuse_upload_cache(output)
    gpus = 0 if recipe.gpu is False else torch.cuda.device_count()
    if not cluster.is_given() and (gpus or recipe.gpu) and (recipe.workers or 1) > gpus:
        raise Refused(f"workers: this machine has {gpus} GPUs. Use no more, or set gpu: false.")
    inputs, marker = gather(recipe), f"{output}/runs/{unique_name()}.json"
    with refusing("output", output):
        if storage.find(decoder):
            if inputs.steps_done == recipe.steps:
                return decoder
            raise Refused(f"output: {decoder} would be overwritten. Choose a new output.")
        keys = inputs.recipe.model_dump(mode="json")
        storage.replace(marker, json.dumps(keys, indent=2).encode())
    private = not cluster.is_given()
    if not private or (recipe.workers or gpus) > 1:
        with cluster.connected(marker) as environment:
            _train_on_ray(inputs, marker, environment, private)
    else:
        loop.train(inputs, devices.chosen("cuda" if gpus else "cpu"))
    return decoder


def _train_on_ray(
    inputs: TrainInputs, marker: str, environment: dict[str, str], private: bool
) -> None:
    import ray
    import ray.train.torch
    from pyarrow.fs import FSSpecHandler, PyFileSystem

    recipe, nodes = inputs.recipe, cluster.nodes()
    on_gpu = any(node.get("GPU") for node in nodes) if recipe.gpu is None else recipe.gpu
    wanted = WorkerConfig(workers=recipe.workers or (None if on_gpu else 1), gpus_per_worker=on_gpu)
    workers, threads, _ = fit_resources(wanted, nodes, recipe.batch)
    # A private cluster cannot grow, so more workers than cores share them.
    cores = sum(node.get("CPU", 0) for node in nodes)
    cpus = min(threads, math.floor(100 * cores / workers) / 100) if private else threads
    shared = ray.put(inputs)

    def work() -> None:
        os.environ.update(environment)
        torch.set_num_threads(max(1, threads))
        cluster.require_shared(marker)
        loop.train(ray.get(shared), devices.chosen(ray.train.torch.get_device()))

    # Ray Train only restarts workers: they resume from our own checkpoints, as a new driver does.
    with tempfile.TemporaryDirectory() as scratch:
        place = scratch if private else f"{recipe.output}/ray"
        store = None
        if storage.is_remote(place):
            store = PyFileSystem(FSSpecHandler(storage.store_of(place).filesystem))
        trainer = ray.train.torch.TorchTrainer(
            work,
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers,
                use_gpu=on_gpu,
                resources_per_worker={"CPU": cpus, "GPU": int(on_gpu)},
            ),
            run_config=ray.train.RunConfig(
                name=unique_name(),
                storage_path=storage.filesystem_path(place),
                storage_filesystem=store,
                failure_config=ray.train.FailureConfig(max_failures=MAX_RESTARTS),
            ),
        )
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as error:
            last_words = str(error).strip().rpartition("\n")[2]
            raise Stopped(f"Training failed after {MAX_RESTARTS} restarts: {last_words}") from None
