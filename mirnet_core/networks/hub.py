"""Downloads from the Hugging Face hub, each at a fixed revision, so that a study does not change with the hub."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from huggingface_hub import constants, hf_hub_download, snapshot_download

from mirnet_core.errors import MirnetError
from mirnet_core.progress import warn

HUB = "https://huggingface.co"
NO_TELEMETRY = "HF_HUB_DISABLE_TELEMETRY"
# Of the models that our recipes and plans name. A user pins another by writing NAME@REVISION.
REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "facebook/vit-mae-base": "25b184bea5538bf5c4c852c79d221195fdd2778d",
    "google/owlvit-base-patch32": "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    "timm/convnext_tiny.fb_in1k": "b43a6303c9fcf176d2d707478a128c2c91e93528",
    "timm/densenet121.tv_in1k": "f0d0f2698a02cb133b09d48396db6e1e46fe9f3b",
    "timm/efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "timm/mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "timm/swin_tiny_patch4_window7_224.ms_in22k_ft_in1k": "d80a6aa3419a7f825d780d7dfe7fbf78f4a65039",
    "timm/tf_efficientnetv2_s.in21k_ft_in1k": "ea9abc143ea2b9d8e1ec1de277bce02149b9cf0e",
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
    "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k": "7d3afdd0cf93ad84d986eb2d6bcc5812ebd0b106",
}


@contextmanager
def downloading(name: str, key: str, *advice: str) -> Iterator[None]:
    """Turn a failure to get the weights that setting `key` names into an error, never a random start.

    Within the block, timm's own downloads are pinned too. `advice` names further ways on.
    """
    # The hub's client has read its environment variables long before. Its Xet protocol would bypass a mirror.
    without_xet = constants.HF_HUB_DISABLE_XET or constants.ENDPOINT != HUB
    try:
        with (
            patch.multiple(constants, HF_HUB_DISABLE_TELEMETRY=True, HF_HUB_DISABLE_XET=without_xet),
            patch.dict(os.environ, {NO_TELEMETRY: "1"}),
            patch("timm.models._hub.hf_hub_download", partial(_timm_file, name)),
        ):
            yield
    except Exception as error:  # timm and the hub client raise many unrelated types
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        ways = "Set the environment variable HF_ENDPOINT to the address of a mirror.", *advice
        raise MirnetError(
            f'params.yaml, {key}: could not get the pretrained weights of "{name}" ({reason}). '
            "Check the name and the connection to huggingface.co, or else:" + "".join(f"\n- {way}" for way in ways)
        ) from error


def without_revision(name: str) -> str:
    return name.partition("@")[0]


def hub_file(name: str, file: str) -> Path:
    """One file of the repository `name`, which may end in @REVISION."""
    repository = without_revision(name)
    return Path(hf_hub_download(repository, file, revision=_revision(repository, name)))


def hub_folder(name: str, patterns: list[str]) -> str:
    """The folder of those files of the repository `name` that match the patterns."""
    repository = without_revision(name)
    return str(snapshot_download(repository, allow_patterns=patterns, revision=_revision(repository, name)))


def _timm_file(name: str, repo_id: str, filename: str, **_: Any) -> str:
    return str(hf_hub_download(repo_id, filename, revision=_revision(repo_id, name)))


def _revision(repository: str, name: str) -> str:
    """The revision in `name`, or ours, or else the newest, which the user is told and this process keeps to."""
    if given := name.partition("@")[2]:
        return given
    if repository not in REVISIONS:
        REVISIONS[repository] = newest = Path(hf_hub_download(repository, "config.json")).parent.name
        full_name = name if "/" in name else repository.partition("/")[2]
        warn(f'"{name}" may change on the hub. To keep today\'s weights, write {full_name}@{newest} in its place.')
    return REVISIONS[repository]
