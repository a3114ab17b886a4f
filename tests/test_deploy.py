"""The files in deploy/, as far as they can be checked without Docker, Kubernetes or SLURM."""

import copy
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
from functools import cache
from http.client import HTTPConnection
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from distributed import Client, Security
from distributed.cli import dask_scheduler, dask_worker

from dfeatsel import load_result
from dfeatsel.cli.main import main as dfeatsel
from tests.helpers import wait_until
from tests.hosts import hosts_in

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
TLS_FOLDER = "/etc/dfeatsel/tls"
KUBERNETES_VERSION = "1.30"
QUICK_SEARCH = ["--method=forward", "--model=ridge", "--n-features=2"]
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
MANIFESTS = {
    f"{manifest['kind']}/{manifest['metadata']['name']}": manifest
    for path in sorted((DEPLOY / "kubernetes").glob("*.yaml"))
    for manifest in yaml.safe_load_all(path.read_text())
}
JOB = MANIFESTS["DaskJob/dfeatsel-job"]["spec"]
NIGHTLY = MANIFESTS["CronJob/dfeatsel-nightly"]["spec"]["jobTemplate"]["spec"]["template"]
CLUSTERS = {
    "dfeatsel": MANIFESTS["DaskCluster/dfeatsel"]["spec"],
    "dfeatsel-job": JOB["cluster"]["spec"],
}
PODS = {
    "dfeatsel/client": NIGHTLY["spec"],
    "dfeatsel-job/client": JOB["job"]["spec"],
    **{
        f"{name}/{role}": cluster[role]["spec"]
        for name, cluster in CLUSTERS.items()
        for role in ("scheduler", "worker")
    },
}


def container(pod_name):
    (only,) = PODS[pod_name]["containers"]
    return only


def environment(pod_name):
    return {each["name"]: each["value"] for each in container(pod_name).get("env", [])}


def command(pod_name):
    """The container's arguments, with its variables filled in as Kubernetes does."""
    known = {"DASK_WORKER_NAME": "worker-0", **environment(pod_name)}
    return [re.sub(r"\$\((\w+)\)", lambda m: known[m[1]], a) for a in container(pod_name)["args"]]


def parse(arguments):
    """The options, as the program's own parser reads them."""
    programs = {
        "dask": {"scheduler": dask_scheduler.main, "worker": dask_worker.main},
        "dfeatsel": dfeatsel.commands,
    }
    program, name, *rest = arguments
    return programs[program][name].make_context(name, rest).params


def refusing_unknown_keys(schema):
    """Kubernetes would drop a misspelt key, or a security setting put at the wrong level."""
    schema = dict(schema)
    if "properties" in schema:
        schema["properties"] = {
            key: refusing_unknown_keys(value) for key, value in schema["properties"].items()
        }
        schema.setdefault("additionalProperties", False)
    if "items" in schema:
        schema["items"] = refusing_unknown_keys(schema["items"])
    return schema


@cache
def operator_schema(kind):
    # Best kept off sys.path: every `dask` command imports an installed operator.
    places = [str(Path(sys.prefix, "dask-operator")), *sys.path]
    for operator in distributions(name="dask-kubernetes", path=places):
        (file,) = (file for file in operator.files if file.match(f"crds/{kind.lower()}.yaml"))
        definition = yaml.load(file.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        (version,) = definition["spec"]["versions"]
        schema = version["schema"]["openAPIV3Schema"]
        schema["properties"] |= {
            "apiVersion": {"const": f"{definition['spec']['group']}/{version['name']}"},
            "kind": {"const": definition["spec"]["names"]["kind"]},
            "metadata": {"type": "object", "required": ["name"]},
        }
        return refusing_unknown_keys(schema)
    pytest.skip("dask-kubernetes is not installed")


def validate(manifest):
    if manifest["kind"].startswith("Dask"):
        jsonschema = pytest.importorskip("jsonschema")
        jsonschema.Draft7Validator(operator_schema(manifest["kind"])).validate(manifest)
    else:
        validator = pytest.importorskip("kubernetes_validate")
        validator.validate(manifest, KUBERNETES_VERSION, strict=True)


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_fits_its_schema_and_would_not_with_an_unknown_key(name):
    validate(MANIFESTS[name])
    misspelt = copy.deepcopy(MANIFESTS[name])
    deepest = misspelt["spec"]
    for key in ("job", "scheduler", "jobTemplate", "spec", "template", "spec", "securityContext"):
        deepest = deepest.get(key, deepest)
    deepest["runAsNonroot"] = True
    with pytest.raises(Exception, match="'runAsNonroot' was unexpected"):
        validate(misspelt)


@pytest.mark.parametrize("name", PODS)
def test_a_pod_is_unprivileged_and_has_the_certificate(name):
    pod, only = PODS[name], container(name)
    assert pod["securityContext"]["runAsNonRoot"] and not pod["automountServiceAccountToken"]
    assert not pod.get("hostNetwork")
    assert not any("hostPort" in port for port in only.get("ports", []))
    assert only["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    for earlier in pod.get("initContainers", []):
        assert all(earlier[key] == only[key] for key in ("image", "securityContext", "env"))
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in only["volumeMounts"]}
    assert mounted[TLS_FOLDER]["secret"] == {"secretName": "dfeatsel-tls"}
    assert "emptyDir" in mounted["/tmp"]
    if name.endswith("client"):
        assert any(argument.startswith("--out=/data/") for argument in command(name))
        claim = mounted["/data"]["persistentVolumeClaim"]["claimName"]
        assert f"PersistentVolumeClaim/{claim}" in MANIFESTS


@pytest.mark.parametrize("name", CLUSTERS)
def test_a_kubernetes_scheduler_is_internal_and_reached_by_tls(name):
    service, own_pods = CLUSTERS[name]["scheduler"]["service"], {"dask.org/cluster-name": name}
    assert service["type"] == "ClusterIP"
    assert service["selector"] == {**own_pods, "dask.org/component": "scheduler"}
    scheduler = parse(command(f"{name}/scheduler"))
    address = f"{scheduler['protocol']}://{name}-scheduler:{scheduler['port']}"
    assert address == f"tls://{name}-scheduler:{service['ports'][0]['port']}"
    assert environment(f"{name}/worker")["DASK_SCHEDULER_ADDRESS"] == address
    assert parse(command(f"{name}/client"))["scheduler"] == address
    assert parse(command(f"{name}/worker"))["dashboard_address"].startswith("127.0.0.1:")
    policy = MANIFESTS[f"NetworkPolicy/{name}"]["spec"]
    assert policy["podSelector"] == {"matchLabels": own_pods}
    assert policy["ingress"][0] == {"from": [{"podSelector": {"matchLabels": own_pods}}]}


def test_only_the_operator_may_reach_plain_http():
    assert parse(command("dfeatsel-job/scheduler"))["dashboard_address"].startswith("127.0.0.1:")
    assert len(MANIFESTS["NetworkPolicy/dfeatsel-job"]["spec"]["ingress"]) == 1
    assert MANIFESTS["DaskAutoscaler/dfeatsel"]["spec"]["cluster"] == "dfeatsel"
    _, clients, operator = MANIFESTS["NetworkPolicy/dfeatsel"]["spec"]["ingress"]
    assert clients == {
        "from": [{"podSelector": {"matchLabels": NIGHTLY["metadata"]["labels"]}}],
        "ports": [{"port": 8786, "protocol": "TCP"}],
    }
    (peer,) = operator["from"]
    assert peer["namespaceSelector"]["matchLabels"]
    assert [*peer["podSelector"]["matchLabels"].values()] == ["dask-kubernetes-operator"]


def test_the_image_is_not_root_and_copies_only_what_the_build_context_admits():
    lines = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line]
    last_stage = lines[max(i for i, line in enumerate(lines) if line[0] == "FROM") :]
    (user,) = (line[1].split(":")[0] for line in last_stage if line[0] == "USER")
    assert {pod["securityContext"]["runAsUser"] for pod in PODS.values()} == {int(user)} != {0}
    copies = [line for line in lines if line[0] == "COPY" and not line[1].startswith("--from")]
    sources = {source for line in copies for source in line[1:-1]}
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert sources == {rule[1:] for rule in rules if rule.startswith("!")}
    assert all((ROOT / source).exists() for source in sources)
    assert ["COPY", "deploy/dask.yaml", "/etc/dask/dask.yaml"] in last_stage


def test_compose_publishes_nothing_and_uses_tls():
    services = COMPOSE["services"]
    assert COMPOSE["networks"] == {"cluster": {"internal": True}}
    for service in services.values():
        assert service["networks"] == ["cluster"]
        assert not {"ports", "network_mode", "privileged", "user"} & set(service)
    scheduler, worker, select = (
        parse(services[name]["command"]) for name in ("scheduler", "worker", "select")
    )
    assert (scheduler["protocol"], scheduler["port"]) == ("tls", "8786")
    assert worker["scheduler"] == select["scheduler"] == "tls://scheduler:8786"
    assert all(each["dashboard_address"].startswith("127.0.0.1:") for each in (scheduler, worker))


def find_compose():
    for program in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(program[0]):
            version = subprocess.run([*program, "version", "--short"], capture_output=True)
            if version.returncode == 0 and not version.stdout.startswith(b"1."):
                return program
    pytest.skip("Docker Compose 2 or later is not installed")


def test_compose_accepts_the_file_and_asks_for_a_missing_target(table):
    config = [*find_compose(), "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    env = os.environ | {"DATA": str(table), "TARGET": "label", "WORKERS": "3"}
    services = json.loads(subprocess.check_output(config, env=env))["services"]
    assert services["worker"]["deploy"]["replicas"] == 3
    assert "--target=label" in services["select"]["command"]
    build = services["certificate"]["build"]
    assert Path(build["context"], build["dockerfile"]).samefile(DEPLOY / "Dockerfile")
    refused = subprocess.run(config, env=env | {"TARGET": ""}, capture_output=True, text=True)
    assert refused.returncode and "the column to predict" in refused.stderr


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 4)), columns=[*"abcd"])
    frame["label"] = frame.b - frame.d + rng.normal(scale=0.1, size=len(frame))
    frame.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def make_certificate(folder):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    subprocess.run(["sh", DEPLOY / "make-certificate.sh", folder], check=True)
    return str(folder / "tls.crt"), str(folder / "tls.key")


def test_a_certificate_is_private_and_kept_while_it_is_valid(tmp_path):
    certificate, key = make_certificate(tmp_path / "tls")
    first = Path(certificate).read_text()
    assert Path(key).stat().st_mode & 0o077 == 0
    ssl.create_default_context().load_cert_chain(certificate, key)
    make_certificate(tmp_path / "tls")
    assert Path(certificate).read_text() == first


def request(port, path, body=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("POST" if body else "GET", path, body and json.dumps(body))
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def is_greeted(address, certificate, key):
    """Whether the scheduler opens Dask's handshake with the holder of this certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(certificate, key)
    with socket.create_connection(("127.0.0.1", urlsplit(address).port), timeout=30) as plain:
        try:
            with context.wrap_socket(plain) as connection:
                return bool(connection.recv(1))
        except (ssl.SSLError, ConnectionError):
            return False


def test_the_commands_of_the_cluster_and_the_cronjob_work_together_on_loopback(tmp_path, table):
    certificate, key = make_certificate(tmp_path)
    settings = (DEPLOY / "dask.yaml").read_text().replace(TLS_FOLDER, str(tmp_path))
    (tmp_path / "dask.yaml").write_text(settings)
    contact = tmp_path / "scheduler.json"
    loopback = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]

    with hosts_in(tmp_path, env={"DASK_CONFIG": str(tmp_path / "dask.yaml")}) as hosts:

        def start(role, *overrides, **env):
            pod = f"dfeatsel/{role}"
            arguments = [each.replace("/data/", f"{tmp_path}/") for each in command(pod)]
            env = environment(pod) | env
            return hosts.start(sys.executable, "-m", *arguments, *overrides, env=env, stderr=None)

        start("scheduler", *loopback, "--port=0", f"--scheduler-file={contact}")
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        identity = json.loads(contact.read_text())
        address, http_port = identity["address"], identity["services"]["dashboard"]
        start("worker", *loopback, DASK_SCHEDULER_ADDRESS=address)
        assert start("client", f"--scheduler={address}", *QUICK_SEARCH).wait(90) == 0
        assert load_result(tmp_path / "nightly/result.json").selected == ["b", "d"]

        security = Security(
            tls_ca_file=certificate, tls_client_cert=certificate, tls_client_key=key
        )
        with Client(address, security=security, set_as_default=False) as client:
            (n_tasks,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        assert n_tasks > 0
        assert is_greeted(address, certificate, key)
        assert not is_greeted(address, *make_certificate(tmp_path / "another"))

        # What the readiness probe and the operator's autoscaler ask for, and no page besides.
        assert request(http_port, "/health")[0] == 200
        assert json.loads(request(http_port, "/api/v1/adaptive_target")[1])["workers"] in (0, 1)
        for page in ("/status", "/info/main/workers.html", "/json/identity.json", "/metrics"):
            assert request(http_port, page)[0] == 404
        retired = json.loads(request(http_port, "/api/v1/retire_workers", {"n": 1})[1])
        assert [worker["name"] for worker in retired.values()] == ["worker-0"]


# A job's id is the id of its process group.
STAND_INS = {
    "sbatch": """
import pathlib, subprocess, sys
script = pathlib.Path(sys.argv[-1]).read_text()
quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
job = subprocess.Popen(["bash", "-c", script], start_new_session=True, **quiet)
pathlib.Path(f"{job.pid}.job").write_text(script)
print("Submitted batch job", job.pid)
""",
    "scancel": """
import os, pathlib, signal, sys
pathlib.Path(f"{sys.argv[-1]}.job").rename(f"{sys.argv[-1]}.cancelled")
os.killpg(int(sys.argv[-1]), signal.SIGKILL)
""",
}
# Dask runs this in each worker.
TASK_LOGGER = """
from distributed import WorkerPlugin

class Logger(WorkerPlugin):
    def transition(self, key, start, finish, **details):
        if finish == "executing":
            with open("tasks.log", "a") as log:
                print(key, file=log)

async def dask_setup(worker):
    await worker.plugin_add(Logger())
"""


@pytest.fixture
def slurm(tmp_path):
    pytest.importorskip("dask_jobqueue")
    for name, code in STAND_INS.items():
        (tmp_path / name).write_text(f"#!{sys.executable}{code}")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "task_logger.py").write_text(TASK_LOGGER)
    env = {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "DASK_DISTRIBUTED__WORKER__PRELOAD": repr([str(tmp_path / "task_logger.py")]),
    }
    with hosts_in(tmp_path, env=env) as hosts:
        yield hosts
    for job in tmp_path.glob("*.job"):
        subprocess.run([tmp_path / "scancel", job.stem], cwd=tmp_path, check=False)


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")
def test_the_slurm_script_selects_on_its_jobs_over_tls_and_cancels_them(slurm, tmp_path, table):
    resources = ["--jobs=1", "--cores=1", "--memory=2GB", "--queue=short", "--interface=lo"]
    selection = ["select", table, "--target", "label", "--out", "run", *QUICK_SEARCH]
    run = slurm.start(sys.executable, DEPLOY / "slurm.py", *resources, *selection, stderr=None)
    wait_until(lambda: any(tmp_path.glob("*.job")) or run.poll() is not None, seconds=60)
    sockets = psutil.Process(run.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert run.wait(90) == 0

    assert load_result(tmp_path / "run/result.json").selected == ["b", "d"]
    assert "dfeatsel" in (tmp_path / "tasks.log").read_text()
    (script,) = (job.read_text() for job in tmp_path.glob("*.cancelled"))
    for part in ("#SBATCH -p short", " tls://", "--tls-key", "--dashboard-address 127.0.0.1:0"):
        assert part in script
    assert not [*tmp_path.glob("*.job"), *(tmp_path / "dfeatsel-slurm").iterdir()]
