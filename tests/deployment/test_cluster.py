"""The chart on a real cluster. `.ci/cluster` runs these, in this order, on one release."""

import base64
import json
import os
import re
import socket

import pytest
from ruamel.yaml import YAML

from reproof import Client
from reproof.cluster.ledger import Ledger
from tests.deployment import searches
from tests.deployment.searches import FEVER, HOST, ROOT, Watch, findings, finished, run, until

pytestmark = pytest.mark.timeout(900)

NAMESPACE, JOBS = "lab", "lab-reproof-jobs"
SMALL = {"resources": {"requests": {"cpu": "20m", "memory": "64Mi"}}}
# The defaults, but for the image, the indexes, and requests that fit a small node.
VALUES = {
    "image": {"tag": "test"},
    "builds": {"index": searches.MIRROR, "hosts": [f"{HOST}:{searches.PRIVATE_PORT}"]},
    "jobs": {"requestShare": 0.02},
    "api": SMALL,
    "dispatcher": SMALL,
    "redis": SMALL,
    "ray": {"head": SMALL, "workers": {"cpu": SMALL}},
}


def kubectl(*arguments, namespace=NAMESPACE, **options):
    return run("kubectl", "--namespace", namespace, *arguments, **options)


def get(*what, **options):
    return json.loads(kubectl("get", *what, "--output=json", **options).stdout)


def create(*objects):
    kubectl("create", "--filename=-", given=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def pods(part=None, **options):
    return get("pods", *([f"--selector=app.kubernetes.io/component={part}"] if part else []), **options)["items"]


def helm(verb, *arguments, **options):
    command = ("helm", verb, "reproof", ROOT / "helm", "--namespace", NAMESPACE, "--values=-", *arguments)
    return run(*command, given=json.dumps(VALUES), **options)


def secrets():
    return {key: base64.b64decode(value).decode() for key, value in get("secret/reproof")["data"].items()}


def address(part):
    return get(f"service/reproof-{part}")["spec"]["clusterIP"]


def settled():
    kubectl("rollout", "status", "deployments,statefulsets", "--timeout=240s")


def provide_volumes(folder):
    """What a provisioner would do."""
    for name in ("one", "two"):
        (folder / name).mkdir()
        os.chown(folder / name, 10001, 10001)
        spec = {
            "capacity": {"storage": "20Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": f"{folder}/{name}"},
        }
        create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})


@pytest.fixture(scope="module")
def client(kit, indexes, tmp_path_factory):
    # Two rules that only count: the pods' packets to the cluster's addresses, and those to any other.
    for where in (["-d", "10.0.0.0/8"], ["!", "-d", "10.0.0.0/8"]):
        run("iptables", "-t", "raw", "-A", "PREROUTING", "-s", "10.244.0.0/24", *where)
    provide_volumes(tmp_path_factory.mktemp("volumes"))
    kubectl("create", "namespace", NAMESPACE)
    kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
    installed = helm("install", "--wait", "--timeout=4m", check=False)
    assert installed.returncode == 0, installed.stderr + state()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REPROOF_PLAIN_HTTP", "true")
        with Client(f"http://{address('api')}:8000", secrets()["admin-token"], patience=120) as client:
            yield client


def state():
    text = kubectl("get", "pods", "--all-namespaces").stdout
    for pod in pods():
        for previous in ("false", "true"):
            name = pod["metadata"]["name"]
            log = kubectl("logs", name, "--all-containers", "--tail=25", f"--previous={previous}", check=False).stdout
            text += f"\n--- {name}, previous={previous}\n{log}" * bool(log)
    return text


@pytest.fixture(autouse=True)
def state_after_a_failure(kit, request):
    yield
    if request.session.testsfailed:
        print(state())


@pytest.fixture(scope="module")
def undisturbed(kit, tmp_path_factory):
    return [searches.local_long_findings(kit, tmp_path_factory.mktemp("local"), seed) for seed in (0, 1)]


def test_it_starts_without_a_restart_and_passes_its_own_test(client):
    assert len(pods("ray-worker")) == 2
    assert {status["restartCount"] for pod in pods() for status in pod["status"]["containerStatuses"]} == {0}
    run("helm", "test", "reproof", "--namespace", NAMESPACE, "--timeout=4m")
    assert [campaign.verdicts for campaign in client.campaigns()] == [{"recurs": 1}, {"witness": 1}]


def test_package_pins_find_the_witness_of_a_local_run_and_a_private_index_serves_the_workers(client, kit):
    pinned, private = finished(client, client.submit([FEVER, searches.private_job()]))
    assert findings(pinned.result) == searches.local_findings(kit, FEVER)
    assert private.result["witnesses"][0]["input"] == {"x": 701}


def test_a_target_reaches_nothing_of_the_server(client):
    with socket.create_server((HOST, 0)) as listener:
        (job,) = finished(client, client.submit(searches.prying_job(*listener.getsockname())))
    assert job.verdict == "witness"


def test_a_plan_runs_in_pods_and_its_claims_can_be_queried(client, kit, tmp_path):
    searches.check_plan_and_corpus(client, secrets()["admin-token"], kit, tmp_path)


def test_only_workers_and_dispatchers_have_rights_and_only_over_the_pods_of_jobs(client):
    def allowed(part):
        account = f"--as=system:serviceaccount:{NAMESPACE}:reproof-{part}"
        asked = [(JOBS, "create pods"), (JOBS, "get secrets"), (NAMESPACE, "create pods"), (NAMESPACE, "get secrets")]
        can = ("auth", "can-i", account)
        return [ask for ask in asked if not kubectl(*can, *ask[1].split(), namespace=ask[0], check=False).returncode]

    assert allowed("api") == allowed("ray-head") == []
    assert allowed("dispatcher") == allowed("ray-worker") == [(JOBS, "create pods")]


def upgrade():
    before = secrets(), {pod["metadata"]["uid"] for pod in pods()}
    helm("upgrade", "--set=image.tag=upgraded", "--wait", "--timeout=4m")
    assert secrets() == before[0]
    until(lambda: not before[1] & {pod["metadata"]["uid"] for pod in pods()})


def delete(part):
    return lambda: kubectl("delete", "pod", pods(part)[0]["metadata"]["name"], "--grace-period=1")


def holding():
    """The pods in which targets run."""
    selectors = ("--selector=reproof.dev/role=run", "--field-selector=status.phase=Running")
    return {pod["metadata"]["name"] for pod in get("pods", *selectors, namespace=JOBS)["items"]}


# Each fault, and how many of the four pods of two searches must outlast it.
FAULTS = {
    "worker": (delete("ray-worker"), 2),
    "head": (delete("ray-head"), 0),
    "redis": (delete("redis"), 4),
    "dispatcher": (delete("dispatcher"), 0),
    "upgrade": (upgrade, 0),
}


@pytest.fixture(scope="module")
def campaign(client):
    """One search on each worker. It goes through all the faults."""
    until(lambda: not holding())
    return client.submit([searches.long_job(seed) for seed in (0, 1)])


@pytest.fixture(scope="module")
def watch(client, campaign):
    watch = Watch(client, campaign)
    watch.advance()
    watch.advance()
    return watch


@pytest.mark.parametrize("fault", FAULTS)
def test_after_a_fault_in_mid_campaign_the_searches_go_on_from_their_checkpoints(client, campaign, watch, fault):
    (cause, kept), before = FAULTS[fault], holding()
    assert len(before) == 4
    cause()
    settled()
    until(lambda: watch.counts() and len(now := holding()) == 4 and len(now & before) == kept)
    watch.advance()
    assert len(holding() & before) == kept
    print(f"{fault}: attempts lost so far {[job.failures for job in client.jobs(campaign.id)]}")


def test_those_faults_changed_no_finding_and_no_charge(client, campaign, undisturbed):
    for pod in holding():
        kubectl("exec", pod, "--container=hold", "--", *searches.HURRY, namespace=JOBS)
    jobs = finished(client, campaign)
    assert [findings(job.result) for job in jobs] == undisturbed
    on_top = [sum(job.result[key]["used"] for key in ("confirmation", "reduction")) for job in jobs]
    assert [job.spent.evaluations for job in jobs] == [searches.LONG_BUDGET + each for each in on_top]


def test_after_all_that_the_ledger_is_sound_and_all_evidence_is_there(client, tmp_path):
    with Ledger(f"redis://:{secrets()['redis-password']}@{address('redis')}:6379") as ledger:
        assert ledger.audit() == []
        assert ledger.project("default").reserved.evaluations == 0
    searched = [job for campaign in client.campaigns() for job in client.jobs(campaign.id) if job.kind == "search"]
    assert searched
    assert all(client.download(job.evidence, tmp_path).stat().st_size for job in searched)


def test_no_pod_of_a_job_is_left(client):
    until(lambda: not pods(namespace=JOBS), 90)


def test_an_upgrade_that_would_leave_the_evidence_or_the_ledger_behind_is_refused(client):
    for values, what in (
        ("evidence.s3.url=s3://bucket,evidence.s3.secret=keys", "evidence"),
        ("evidence.volume.existingClaim=other", "evidence"),
        ("redis.externalSecret=other", "ledger"),
    ):
        refused = helm("upgrade", "--dry-run=server", f"--set={values}", check=False)
        assert f"the {what} is in the claim reproof-" in refused.stderr


KUBERAY = {
    "kuberay": {"enabled": True},
    "ray": {
        "workers": {
            "cpu": {"replicas": 0, "maxReplicas": 3},
            "a100": {
                "replicas": 0,
                "maxReplicas": 2,
                "cpus": 8,
                "gpus": {"count": 4, "type": "A100"},
                "nodeSelector": {"gpu": "a100"},
            },
        }
    },
}
KUBERAY_OPTIONS = ["--set=image.tag=upgraded", *(f"--set-json={k}={json.dumps(v)}" for k, v in KUBERAY.items())]


@pytest.fixture(scope="module")
def definition(kit):
    kubectl("apply", "--server-side", "--filename", os.environ["REPROOF_TEST_RAYCLUSTER_CRD"])
    # It fails at once while the definition has no conditions yet.
    until(lambda: not kubectl("wait", "--for=condition=Established", "crd/rayclusters.ray.io", check=False).returncode)


def test_the_api_server_accepts_the_raycluster_and_the_optional_parts_strictly(client, definition):
    optional = "--set=ingress.enabled=true,ingress.host=reproof.example.org,ingress.tlsSecret=tls"
    rendered = helm("template", *KUBERAY_OPTIONS, optional).stdout
    assert {"RayCluster", "Ingress"} <= {each["kind"] for each in YAML(typ="safe").load_all(rendered) if each}
    rendered = "\n---\n".join(each for each in rendered.split("\n---\n") if "kind: Namespace" not in each)
    apply = ("kubectl", "apply", "--server-side", "--force-conflicts", "--validate=strict", "--dry-run=server", "-f-")
    run(*apply, given=rendered)
    assert "idleSeconds" in run(*apply, given=rendered.replace("idleTimeoutSeconds", "idleSeconds"), check=False).stderr


def as_the_operator_would(cluster, group, name):
    """Make a pod of the RayCluster, with what KubeRay adds for its autoscaler."""
    spec = cluster["spec"]
    is_head, group_name = group is spec["headGroupSpec"], group.get("groupName", "headgroup")
    pod = {"apiVersion": "v1", "kind": "Pod", **group["template"]}
    pod["metadata"]["name"], pod["spec"]["restartPolicy"] = name, "Never"
    labels = {"cluster": "reproof", "group": group_name, "node-type": "head" if is_head else "worker"}
    pod["metadata"]["labels"] |= {f"ray.io/{key}": value for key, value in labels.items()}
    ray = pod["spec"]["containers"][0]
    added = {"RAY_CLOUD_INSTANCE_ID": name, "RAY_NODE_TYPE_NAME": group_name, "RAY_enable_autoscaler_v2": "true"}
    ray["env"] += [{"name": key, "value": value} for key, value in added.items()]
    if is_head:
        options = {
            key: spec["autoscalerOptions"][key] for key in ("command", "args", "securityContext", "volumeMounts")
        }
        variables = [*spec["autoscalerOptions"]["env"], {"name": "RAY_HEAD_POD_NAME", "value": name}]
        variables.append({"name": "KUBERAY_CRD_VER", "value": "v1"})
        pod["spec"]["containers"].append({"name": "autoscaler", "image": ray["image"], "env": variables, **options})
        kubectl("create", "role", "head", "--verb=get,list,watch,patch", "--resource=pods,rayclusters.ray.io")
        kubectl("create", "rolebinding", "head", "--role=head", f"--serviceaccount={NAMESPACE}:reproof-ray-head")
    create(pod)


def test_under_kuberay_a_waiting_job_makes_rays_autoscaler_ask_for_a_worker(client, definition):
    def replicas():
        return {
            group["groupName"]: group["replicas"] for group in get("raycluster/reproof")["spec"]["workerGroupSpecs"]
        }

    helm("upgrade", *KUBERAY_OPTIONS, "--set=ray.workers.cpu.cpus=2")
    until(lambda: not pods("ray-head") and not pods("ray-worker"))
    cluster = get("raycluster/reproof")
    as_the_operator_would(cluster, cluster["spec"]["headGroupSpec"], "head")
    campaign = client.submit(searches.long_job(0, pause=0))
    until(lambda: replicas() == {"a100": 0, "cpu": 1})
    as_the_operator_would(cluster, cluster["spec"]["workerGroupSpecs"][1], "worker")
    (job,) = finished(client, campaign)
    assert (job.verdict, job.failures) == ("witness", 0)
    kubectl("delete", "pods", "head", "worker")


def test_no_pod_sent_anything_beyond_the_cluster(client):
    rules = run("iptables", "-t", "raw", "-vS", "PREROUTING").stdout
    inside, outside = map(int, re.findall(r"-s 10\.244\.0\.0/24 .*-c (\d+)", rules))
    assert (inside > 0, outside) == (True, 0)


def test_uninstalling_leaves_the_data_and_no_pod(client):
    run("helm", "uninstall", "reproof", "--namespace", NAMESPACE)
    until(lambda: not get("pods", "--all-namespaces")["items"], 90)
    assert [claim["metadata"]["name"] for claim in get("pvc")["items"]] == ["reproof-evidence", "reproof-redis"]
