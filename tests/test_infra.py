import shlex

import pytest
import yaml

from stylegrid.cli import jobs
from stylegrid.cli.options import spec_of
from tests.servers import REPOSITORY

INFRA = REPOSITORY / "infra"


def read(name):
    return yaml.safe_load((INFRA / name).read_text())


def test_the_aws_file_fits_rays_schema_and_keeps_the_dashboard_private():
    from ray.autoscaler._private.util import fillout_defaults, validate_config

    cluster = read("aws.yaml")
    validate_config(fillout_defaults(cluster))
    assert "--gpus=all" in cluster["docker"]["worker_run_options"]
    assert all(
        "ImageId" in kind["node_config"] for kind in cluster["available_node_types"].values()
    )
    assert "--dashboard-host=127.0.0.1" in cluster["head_start_ray_commands"][-1]
    assert all(
        "RAY_AUTH_MODE=token" in cluster[f"{node}_start_ray_commands"][-1]
        for node in ("head", "worker")
    )


def test_compose_publishes_on_loopback_only_and_holds_no_secret():
    for service in read("compose.yaml")["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        secrets = [
            value
            for name, value in service["environment"].items()
            if "KEY" in name or "TOKEN" in name
        ]
        assert secrets and all(value.startswith("${") for value in secrets)


@pytest.mark.parametrize("name", ["stylize", "train"])
def test_a_ray_job_has_token_auth_and_a_valid_entrypoint(name, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    job = read(f"kuberay/{name}.yaml")["spec"]
    cluster = job["rayClusterSpec"]
    assert (cluster["authOptions"]["mode"], cluster["headGroupSpec"]["serviceType"]) == (
        "token",
        "ClusterIP",
    )
    options = jobs.run.make_context("run", shlex.split(job["entrypoint"])[2:]).params
    assert (options.pop("replace"), options.pop("allow_failures")) == (False, name == "stylize")
    for pod in (cluster["headGroupSpec"]["template"], job["submitterPodTemplate"]):
        assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
        assert pod["spec"]["nodeSelector"] == {"karpenter.sh/capacity-type": "on-demand"}
    spec = spec_of(options.pop("spec_file"), options)
    assert spec.workers == cluster["workerGroupSpecs"][0]["maxReplicas"]
    assert spec.output.startswith("s3://")
