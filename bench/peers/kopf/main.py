"""The kopf peer. It uses event handlers, kopf's cheapest kind: they keep no state in annotations."""

import asyncio
import json
import logging
import os
import ssl
import sys
import threading
import time
from base64 import b64decode

import aiohttp
import kopf
import uvloop
import yaml

PARAMS = json.loads(os.environ["BENCH_PARAMS"])
WIDGETS = ("bench.example.com", "v1", "widgets")

reports = open(3, "w", buffering=1)
marks = {"synced": {}, "done": {}}
latencies = []
reconciles = 0


def count():
    global reconciles
    reconciles += 1


def mark(phase, index, digest=0):
    marked = marks[phase]
    if index in marked:
        return
    marked[index] = digest
    if len(marked) == PARAMS["objects"]:
        report = {"phase": phase, "reconciles": reconciles, "checksum": sum(marked.values()), "latencies": latencies}
        print(json.dumps(report), file=reports)


@kopf.on.startup()
async def configure(settings, memo, **_):
    settings.posting.enabled = False
    settings.scanning.disabled = True
    with open(os.environ["KUBECONFIG"]) as file:
        config = yaml.safe_load(file)
    cluster = config["clusters"][0]["cluster"]
    context = ssl.create_default_context(cadata=b64decode(cluster["certificate-authority-data"]).decode())
    memo.limit = asyncio.Semaphore(PARAMS["concurrency"])
    memo.api = aiohttp.ClientSession(
        cluster["server"],
        connector=aiohttp.TCPConnector(ssl=context),
        headers={"Authorization": f"Bearer {config['users'][0]['user']['token']}"},
        raise_for_status=True,
    )


async def read(spec, **_):
    count()
    if "sentAt" in spec:
        latencies.append(time.time_ns() // 1000 - int(spec["sentAt"]))
    mark("synced", spec["index"])
    if spec["last"]:
        digest = spec["index"] + spec["replicas"] + spec["revision"] + len(spec["env"])
        digest += len(spec["description"].encode()) + sum(port["port"] for port in spec["ports"])
        mark("done", spec["index"], digest)


async def pods(annotations, spec, status, **_):
    count()
    index = int(annotations["example.com/index"])
    digest = index + len(annotations["example.com/note"].encode()) + len(status["podIP"])
    mark("done", index, digest + sum(len(c["image"]) + len(c.get("env", ())) for c in spec["containers"]))


async def write(name, namespace, meta, spec, status, patch, memo, **_):
    """kopf has no watch of owned objects, so this does less than the other peers do."""
    count()
    current = PARAMS["round"]
    if status.get("round") == current:
        return mark("synced", spec["index"])
    child = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": f"{name}-{current}", "labels": {"round": current}},
        "data": {"description": spec["description"], "image": spec["image"]},
    }
    kopf.append_owner_reference(child)
    async with memo.limit:
        async with memo.api.patch(
            f"/api/v1/namespaces/{namespace}/configmaps/{name}-{current}?fieldManager=widget&force=true",
            data=json.dumps(child, ensure_ascii=False).encode(),
            headers={"Content-Type": "application/apply-patch+yaml"},
        ) as response:
            await response.read()
    patch.status.update(observedGeneration=meta["generation"], round=current)


def exit_when_stdin_closes():
    sys.stdin.read()
    os._exit(0)


resource, handler = {"read": (WIDGETS, read), "write": (WIDGETS, write), "pods": (("v1", "pods"), pods)}[PARAMS["mode"]]
kopf.on.event(*resource)(handler)
logging.basicConfig(level=logging.WARNING)
threading.Thread(target=exit_when_stdin_closes, daemon=True).start()
uvloop.run(kopf.operator(clusterwide=True, standalone=True))
