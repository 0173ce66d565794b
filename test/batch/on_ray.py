"""Starts a Ray cluster, runs jobs on it twice by its address, and prints the outcomes. It needs a network namespace."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from batch_jobs import jobs
from ray.cluster_utils import Cluster

from egomem_ros.batch import resume

cluster = Cluster()
cluster.add_node(num_cpus=2, include_dashboard=False, node_ip_address="127.0.0.1", object_store_memory=80 << 20)
try:
    work = jobs(a="crash", b="work", c="refuse")
    runs = [{each.name: asdict(each) for each in resume(work, Path(sys.argv[1]), ray=cluster.address)} for _ in "12"]
    Path(sys.argv[2]).write_text(json.dumps(runs))
finally:
    cluster.shutdown()
