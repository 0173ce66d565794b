"""Runs a benchmark's jobs where the flags say, with a progress bar."""

import argparse
import logging
from collections.abc import Callable, Mapping
from typing import Any

from tqdm import tqdm

from egomem_ros import batch


def results_of(jobs: Mapping[str, Callable[[], Any]], args: argparse.Namespace, unit: str) -> dict[str, Any]:
    """A job that fails is logged and left out."""
    results = {}
    for outcome in tqdm(batch.spread(jobs, args.workers, args.ray), unit, len(jobs), leave=False, disable=None):
        if outcome.error:
            logging.error("%s: %s", outcome.name, outcome.error)
        else:
            results[outcome.name] = outcome.result
    return results
