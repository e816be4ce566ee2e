"""What a download asks of the hub."""

import pytest
import timm
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers
from safetensors.torch import save_file

from mirnet_core.networks import hub
from mirnet_core.networks.weights import timm_network
from mirnet_core.params.recipes import RECIPES
from mirnet_core.segmentation.settings import AutomaskSettings
from mirnet_core.settings import read_yaml

NAME = "test_resnet.r160_in1k"


@pytest.fixture
def fetched(tmp_path, monkeypatch):
    """The revision of each file of weights that is fetched, from a hub whose newest revision is "newest"."""
    revisions = []
    save_file(timm.create_model(NAME).state_dict(), tmp_path / "model.safetensors")

    def download(repository, file, revision="newest"):
        assert repository == f"timm/{NAME}"
        if file == "config.json":
            return tmp_path / revision / file
        revisions.append(revision)
        return tmp_path / file

    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(hub, "REVISIONS", {})
    return revisions


def test_timm_fetches_our_revision_unless_the_name_has_its_own(fetched, capsys):
    hub.REVISIONS[f"timm/{NAME}"] = "ours"
    for name in (NAME, "test_resnet", f"{NAME}@hers"):
        timm_network(name, 32, "backbone.name", pretrained=True)
    assert fetched == ["ours", "ours", "hers"]
    assert not capsys.readouterr().err


def test_the_user_is_told_once_how_to_pin_a_model_of_her_own(fetched, capsys):
    for _ in range(2):
        timm_network("test_resnet", 32, "backbone.name", pretrained=True)
    assert fetched == ["newest", "newest"]
    assert capsys.readouterr().err.count(f"write {NAME}@newest") == 1


def test_every_model_that_a_recipe_names_is_pinned():
    sections = [value for file in RECIPES.glob("*.yaml") for value in (read_yaml(file) or {}).values()]
    values = [str(value) for section in sections if isinstance(section, dict) for value in section.values()]
    named = {f"timm/{value}" for value in values if "." in value and timm.is_model(value)}
    named |= {value for value in values if "/" in value} | {AutomaskSettings().detector, AutomaskSettings().sam}
    assert "timm/efficientnet_b0.ra_in1k" in named
    assert named <= set(hub.REVISIONS)


@pytest.mark.parametrize(("endpoint", "without_xet"), [(hub.HUB, False), ("https://mirror.example", True)])
def test_a_download_keeps_to_a_mirror_and_tells_nothing_of_this_machine(endpoint, without_xet, monkeypatch):
    for name, value in {"ENDPOINT": endpoint, "HF_HUB_DISABLE_XET": False, "HF_HUB_DISABLE_TELEMETRY": False}.items():
        monkeypatch.setattr(constants, name, value)
    assert "torch/" in build_hf_headers(token=False)["user-agent"]
    with hub.downloading("name", "key"):
        assert "torch/" not in build_hf_headers(token=False)["user-agent"]
        assert without_xet == constants.HF_HUB_DISABLE_XET
