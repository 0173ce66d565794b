"""The flags that say which videos the tracker is trained and measured on."""

import argparse
from collections.abc import Callable, Mapping
from pathlib import Path

from tqdm import tqdm

from egomem_ros import batch
from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, add_workers, settings_from
from egomem_ros.lab.commands.training import add_count
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.tracking.detections import Videos
from egomem_ros.lab.tracking.episodes import Episode, episode_of
from egomem_ros.lab.tracking.published_features import PublishedFeatures, video_names
from egomem_ros.lab.tracking.scenes import Library


def add_videos(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--walks", type=Path, metavar="DIR", help="keeps what has been rendered")
    source.add_argument("--features", type=Path, metavar="DIR", help="features in the Whareformer authors' layout")
    parser.add_argument(
        "--scans", type=Path, metavar="DIR", help="textured OBJ scans, to render the walks not yet kept"
    )
    parser.add_argument("--textures", type=Path, metavar="DIR", help="pictures of surfaces, likewise")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="photos to print on things, likewise (optional)")
    add_count(parser, "--most-walks", Library.most_walks, "to render, for testing and for training each")
    add_count(parser, "--seconds", int(Library.longest), "the longest walk to render", least=10)
    parser.add_argument("--video-info", type=Path, metavar="CSV", help="with --features: video_id, frames and fps")
    parser.add_argument(
        "--identity", choices=("name", "id"), default="id", help="with --features: name for EPIC-KITCHENS"
    )
    parser.add_argument("--train", nargs="+", default=[], metavar="VIDEO", help="with --features: the training videos")
    add_workers(parser)
    add_settings(parser, "perception")


def videos_from(args: argparse.Namespace, kinds: list[str]) -> Videos:
    """Renders the walks of these kinds that are lacking. Published videos not named for training are for testing."""
    if args.features:
        if not args.video_info:
            raise DataError("--features needs --video-info, the CSV with each video's frames and fps")
        rest = [name for name in video_names(args.features) if name not in args.train]
        names = {"train": args.train, "test": rest} if "test" in kinds else {"train": args.train or rest}
        return PublishedFeatures(args.features, args.video_info, args.identity, names)
    library = _library(args)
    _render(library.lacking(kinds), args)
    return library


def episodes_from(args: argparse.Namespace) -> list[Episode]:
    """Returns what the default assigner is trained on, and renders what is lacking of it."""
    if args.features:
        return list(map(episode_of, videos_from(args, ["train"]).detections("train")))
    library = _library(args)
    _render(library.lacking_episodes(args.episodes), args)
    return library.episodes(args.episodes)


def _library(args: argparse.Namespace) -> Library:
    settings = settings_from(args).perception
    return Library(args.walks, args.scans, args.textures, args.photos, settings, args.most_walks, args.seconds)


def _render(jobs: Mapping[str, Callable[[], None]], args: argparse.Namespace) -> None:
    if jobs:
        require("mujoco")
    for outcome in tqdm(batch.spread(jobs, args.workers, args.ray), "rendering", len(jobs), leave=False, disable=None):
        if outcome.error:
            raise DataError(f"{outcome.name}: {outcome.error}")
