"""What the chart renders and refuses. These need only Helm."""

import json
import shutil
import tomllib

import pytest
from ruamel.yaml import YAML

from reproof.cluster.settings import Settings
from reproof.cluster.startup import QUIET
from tests.deployment.searches import ROOT, run

needs_helm = pytest.mark.skipif(not shutil.which("helm"), reason="Helm is not on PATH")
A100 = {"replicas": 1, "cpus": 8, "gpus": {"count": 4, "type": "A100"}, "nodeSelector": {"gpu": "a100"}}
S3 = {"url": "s3://bucket/prefix", "secret": "keys"}


def template(values, release="reproof", **options):
    return run("helm", "template", release, ROOT / "helm", "-n", "lab", "-f-", given=json.dumps(values), **options)


def render(release="reproof", **values):
    objects = [each for each in YAML(typ="safe").load_all(template(values, release).stdout) if each]
    return {f"{each['kind']}/{each['metadata']['name'].removeprefix('reproof-')}": each for each in objects}


def pod(workload):
    return workload["spec"]["template"]["spec"]


def variables(container):
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container["env"]}


def test_the_image_takes_every_package_and_the_chart_names_its_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    taken = (ROOT / ".dockerignore").read_text().splitlines()
    assert {f"!{folder}" for folder in project["tool"]["setuptools"]["package-dir"].values()} <= set(taken)
    assert YAML(typ="safe").load(ROOT / "helm/Chart.yaml")["appVersion"] == project["project"]["version"]


@needs_helm
def test_a_raycluster_has_the_pods_of_the_deployments_and_every_container_is_quiet():
    ray = {"workers": {"a100": A100}}
    plain, cluster = render(ray=ray), render(ray=ray, kuberay={"enabled": True})["RayCluster/reproof"]
    groups = [cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]]
    specs = [group["template"]["spec"] for group in groups]
    specs[0]["automountServiceAccountToken"] = False
    assert specs == [pod(plain[f"Deployment/{name}"]) for name in ("ray-head", "worker-a100", "worker-cpu")]
    assert cluster["metadata"]["annotations"]["ray.io/overwrite-container-cmd"] == "true"
    for container in [cluster["spec"]["autoscalerOptions"], *(spec["containers"][0] for spec in specs)]:
        assert variables(container).items() >= (QUIET | {"RAY_AUTH_MODE": "token"}).items()
        secrets = {"REPROOF_REDIS_URL", "REDIS_PASSWORD", "REPROOF_ADMIN_TOKEN", "REPROOF_SECRET_KEY"}
        assert not secrets & variables(container).keys()


@needs_helm
def test_a_gpu_is_requested_by_the_worker_or_by_the_job_but_not_by_both(monkeypatch):
    shared = A100 | {"gpus": A100["gpus"] | {"share": True}}
    objects = render(ray={"workers": {"cpu": None, "whole": A100, "shared": shared}})
    for name, mode, limits in (("whole", "request", None), ("shared", "share", {"nvidia.com/gpu": 4})):
        (container,) = pod(objects[f"Deployment/worker-{name}"])["containers"]
        assert {"--gpus=4", "--gpu-type=A100"} <= set(container["args"])
        assert (variables(container)["REPROOF_POD_GPUS"], container["resources"].get("limits")) == (mode, limits)
    (dispatcher,) = pod(objects["Deployment/dispatcher"])["containers"]
    monkeypatch.setenv("REPROOF_RAY_NODES", variables(dispatcher)["REPROOF_RAY_NODES"])
    assert [group.resources for group in Settings().ray_nodes] == [{"CPU": 8, "GPU": 4, "accelerator_type:A100": 1}] * 2


@needs_helm
@pytest.mark.parametrize(("shares", "mode"), [([True], "share"), ([False], "request"), ([True, False], "request")])
def test_a_dispatcher_asks_for_fractions_only_if_every_group_can_give_them(shares, mode):
    groups = {f"g{number}": A100 | {"gpus": A100["gpus"] | {"share": share}} for number, share in enumerate(shares)}
    (dispatcher,) = pod(render(ray={"workers": groups})["Deployment/dispatcher"])["containers"]
    assert variables(dispatcher)["REPROOF_POD_GPUS"] == mode


@needs_helm
@pytest.mark.parametrize(
    ("evidence", "together"), [({}, True), ({"volume": {"accessMode": "ReadWriteMany"}}, False), ({"s3": S3}, False)]
)
def test_the_api_and_the_dispatchers_share_a_node_exactly_when_their_volume_needs_it(evidence, together):
    objects = render(evidence=evidence)
    assert ["affinity" in pod(objects[f"Deployment/{name}"]) for name in ("api", "dispatcher")] == [together] * 2
    assert ("PersistentVolumeClaim/evidence" in objects) == ("s3" not in evidence)


@needs_helm
def test_with_outside_services_and_secrets_it_makes_none_of_its_own():
    objects = render(
        existingSecret="mine",
        redis={"externalSecret": "ledger"},
        evidence={"s3": S3},
        telemetry={"endpoint": "http://collector:4318/$(REDIS_PASSWORD)"},
    )
    assert not {name.split("/")[0] for name in objects} & {"Secret", "StatefulSet", "PersistentVolumeClaim"}
    found = variables(pod(objects["Deployment/api"])["containers"][0])
    assert found["REPROOF_REDIS_URL"] == {"secretKeyRef": {"name": "ledger", "key": "url"}}
    assert found["REPROOF_ADMIN_TOKEN"]["secretKeyRef"]["name"] == "mine"
    for container in (pod(objects[f"Deployment/{name}"])["containers"][0] for name in ("api", "dispatcher")):
        assert variables(container)["REPROOF_SECRET_KEY"] == {"secretKeyRef": {"name": "mine", "key": "secret-key"}}
    assert found["OTEL_EXPORTER_OTLP_ENDPOINT"] == "http://collector:4318/$$(REDIS_PASSWORD)"


@needs_helm
def test_only_the_api_gets_the_assistants_secret():
    objects = render(api={"assistantSecret": "model"})
    assert [name for name, each in objects.items() if "envFrom" in str(each)] == ["Deployment/api"]


@needs_helm
def test_the_longest_names_stay_valid_and_apart():
    names = [set(render("a" * 52 + end, ray={"workers": {"w" * 20: A100}})) for end in "bc"]
    assert not names[0] & names[1]
    assert max(len(name.split("/")[1]) for name in names[0]) <= 63


@needs_helm
@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"dispatchers": {}}, "dispatchers"),
        ({"ray": {"workers": {"cpu": {"replica": 3}}}}, "replica"),
        ({"ray": {"workers": {"cpu": {"cpus": 1}}}}, "cpus"),
        ({"ray": {"workers": {"cpu": {"replicas": 0}}}}, "no group can have a worker"),
        ({"ray": {"workers": {"cpu": {"maxReplicas": 5}}}}, "only KubeRay scales"),
        ({"ray": {"workers": {"cpu": {"maxReplicas": 1}}}, "kuberay": {"enabled": True}}, "less than replicas"),
        ({"ray": {"workers": {"gpu": A100 | {"gpus": {"count": 1}}}}}, "type"),
        ({"ray": {"workers": {"gpu": A100 | {"nodeSelector": {}}}}}, "ray.workers.gpu.nodeSelector"),
        ({"evidence": {"volume": {"accessMode": "ReadWriteOncePod"}}}, "accessMode"),
        ({"evidence": {"s3": {"url": "bucket"}}}, "url"),
        ({"evidence": {"s3": {"url": "s3://bucket"}}}, "either secret or machineRole"),
        ({"evidence": {"s3": {"secret": "keys"}}}, "evidence.s3.url"),
        ({"evidence": {"s3": S3, "volume": {"existingClaim": "old"}}}, "only one store"),
        ({"redis": {"externalSecret": "mine", "volume": {"existingClaim": "old"}}}, "only one ledger"),
        ({"extraEnv": [{"name": "REPROOF_STORE_URL", "value": "/tmp"}]}, "REPROOF_STORE_URL"),
        ({"extraEnv": [{"name": "reproof_holder", "value": "sandbox"}]}, "reproof_holder"),
        ({"extraVolumeMounts": [{"name": "other", "mountPath": "/evidence/lab"}]}, "would hide evidence"),
        ({"jobs": {"existingNamespace": "lab"}}, "could read its Secrets"),
        ({"ingress": {"enabled": True, "host": "reproof.example.org"}}, "ingress.tlsSecret"),
    ],
)
def test_a_mistake_is_refused_by_name(values, fault):
    refused = template(values, check=False)
    assert refused.returncode != 0
    assert fault in refused.stderr
