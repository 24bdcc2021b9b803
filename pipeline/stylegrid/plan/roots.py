"""Opening a root, and what it keeps so that it outlives an upgrade or a move."""

import itertools
import json
import logging
import os
import posixpath
from collections.abc import Callable
from functools import cache
from typing import Any

import pyarrow as pa

from stylegrid.config.axes import NEUTRAL
from stylegrid.config.checks import model_for
from stylegrid.config.render import RenderConfig
from stylegrid.errors import Refused
from stylegrid.io import readers
from stylegrid.io.locations import located, refusing
from stylegrid.models import editions, files
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import MANIFEST, OPTIONAL_COLUMNS, ShardRecord, axis_column

AXIS_COLUMNS = [axis_column(*axis) for axis in NEUTRAL.items() if axis[0] not in MANIFEST.names]
COLUMN_NAMES = {*MANIFEST.names, *NEUTRAL, *(column.name for column in OPTIONAL_COLUMNS)}
log = logging.getLogger("stylegrid")


def open_root(uri: str) -> Root:
    return Root(uri, [*AXIS_COLUMNS, *OPTIONAL_COLUMNS])


def existing_root(text: str) -> Root:
    uri = located("root", text)
    with refusing("root", uri):
        if not next(storage.uris(f"{uri}/manifest"), None):
            raise Refused(f"{uri} holds no manifest. Name the output of a run.")
    return open_root(uri)


def as_begun(root: Root, config: RenderConfig) -> tuple[RenderConfig, files.ModelFile]:
    """The settings with the root's edition, and their model even if its file has gone."""
    with refusing("output", root.uri):
        edition = config.edition or root.manifest.beginning().edition or editions.LATEST
    if edition > editions.LATEST:
        raise Refused(f"{root.uri} was begun by a newer stylegrid. Upgrade to go on with it.")
    config, kept = config.in_edition(edition), None
    if not (own := config.own_model):
        return config, model_for(config)
    with refusing("model", own):
        begun = _runs_with(root, own)
        if begun and not storage.find(own):
            kept = _kept_model(root, begun[-1]["model_digest"])
    if kept:
        log.warning("%s has gone. This output goes on with the copy that it keeps.", own)
    # Version 1 let a distilled model render under any quality, and its roots may go on so.
    accepted = any(run["spec"].get("quality") == config.quality for run in begun)
    return config, model_for(config, kept, any_quality=accepted)


def _runs_with(root: Root, model: str) -> list[dict[str, Any]]:
    """The runs that named this model: by the same path, or by the same way from their output."""

    def is_same(spec: dict[str, Any]) -> bool:
        then = posixpath.relpath(spec["model"], spec["output"])
        return spec["model"] == model or then == posixpath.relpath(model, root.uri)

    return [
        run for run in root.runs().values() if run["spec"].get("model") and is_same(run["spec"])
    ]


def _kept_model(root: Root, digest: str) -> str | None:
    path = f"models/{digest}.safetensors"
    return f"{root.uri}/{path}" if root.has(path) else editions.with_digest(digest)


def model_of_rows(root: Root, look: str) -> files.ModelFile | None:
    """The very weights that the rows with this `look` were made with, if they can be had."""
    settings = json.loads(look)
    digest, named = settings["model_digest"], settings.get("model")
    uri = _kept_model(root, digest) or (named if named != "paper" else None)
    model = files.read_model(uri) if uri and storage.find(uri) else None
    return model if model and model.digest == digest else None


def keep_model(root: Root, config: RenderConfig, model: files.ModelFile) -> None:
    """Shipped models stay in the package, so only the user's own are copied."""
    if config.own_model and not root.has(path := f"models/{model.digest}.safetensors"):
        root.create(path, files.pack(model.weights, model.card.model_dump(mode="json")))


def tell_once_of_new_edition(root: Root, edition: int) -> None:
    if edition < editions.LATEST and not root.has(path := f"runs/told-of-{editions.LATEST}"):
        log.warning(
            "This output keeps the weights and defaults that it was begun with. A newer look "
            "exists: add `edition: latest` to the spec, or use a new output."
        )
        root.create(path, b"told")


def extra_columns(root: Root) -> list[pa.Field]:
    """Those that pair lists have brought."""
    first = next(root.manifest.tables()).schema
    return [column for column in first if column.name not in COLUMN_NAMES]


def source_name(shard: ShardRecord) -> str:
    """The name under which a spec knows it: its path without its tree."""
    if shard.is_packed:
        return posixpath.basename(shard.path)
    paths = (shard.path.split("/")[:0:-1], shard.source.split("/")[::-1])
    shared = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(*paths, strict=False))
    return "/".join(reversed([part for part, _ in shared])) or posixpath.basename(shard.path)


def input_finder(root: Root) -> Callable[[str], str]:
    """Gives where a recorded input is now. It may have moved together with the root."""
    outputs = {run["spec"].get("output") for run in root.runs().values()} - {None, root.uri}
    earlier = [uri for uri in outputs if not storage.is_remote(uri)]

    @cache
    def find(uri: str) -> str:
        if not earlier or storage.is_remote(root.uri) or storage.is_remote(uri):
            return uri
        moved = (posixpath.normpath(f"{root.uri}/{posixpath.relpath(uri, old)}") for old in earlier)
        return next((x for x in (uri, *moved) if readers.find(x) or os.path.isdir(x)), uri)

    return find
