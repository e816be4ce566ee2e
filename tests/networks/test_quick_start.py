import pytest
import timm
import torch

from mirnet_core.networks.quick_start import NoRandomStart, fold_batch_norms


@pytest.mark.parametrize("name", ["efficientnet_lite0", "test_efficientnet", "resnet10t", "test_resnet"])
def test_folding_leaves_the_answers_as_they_were(name):
    torch.manual_seed(0)
    network, images = timm.create_model(name), torch.rand(2, 3, 32, 32)
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    with torch.no_grad():
        for norm in norms:
            for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                values.uniform_(0.5, 1)
        expected = network.eval()(images)
        fold_batch_norms(network)
        torch.testing.assert_close(network(images), expected, rtol=1e-3, atol=1e-3)
    assert sum(isinstance(layer, torch.nn.BatchNorm2d) for layer in network.modules()) < len(norms) / 2


def test_a_network_that_is_about_to_be_loaded_draws_no_random_number():
    before = torch.get_rng_state()
    with NoRandomStart():
        timm.create_model("test_efficientnet")
    assert torch.equal(torch.get_rng_state(), before)
