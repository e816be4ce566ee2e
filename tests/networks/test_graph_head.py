import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mirnet_core.labels.graph import LabelGraph
from mirnet_core.networks.gatv2 import BatchedGATv2
from mirnet_core.networks.head_settings import HeadSettings, HeadSpec
from mirnet_core.networks.mirnet import GraphHead, MIRNet, QueryNodes

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def graph_head(settings, features, colours, labels):
    settings = settings.model_copy(update={"colour_statistics": True})
    return GraphHead(HeadSpec(settings=settings, labels=labels, features=features, colour_statistics=colours))


def random_graph(labels, seed):
    """The last label is isolated."""
    random = np.random.default_rng(seed)
    edges = np.triu(random.random((labels, labels)) < 0.7, 1)
    edges[:, -1] = False
    edges |= edges.T
    weights, confidence = random.random((2, labels, labels), np.float32) * edges
    return LabelGraph(edges.astype(int), edges, weights, confidence, random.uniform(0.1, 0.9, labels))


def image_by_image(head, first, second, tokens, extra):
    """torch-geometric's own forward pass, called once per image."""
    target, source = head.edges.nonzero().T
    graph = torch.stack([source, target]), head.weights[target, source, None]
    nodes = visual = head.nodes(tokens, extra)
    if head.spec.settings.nodes == "shared":
        codes = torch.eye(len(head.edges)).to(nodes).expand(len(nodes), -1, -1)
        nodes = torch.cat([nodes.expand(-1, len(head.edges), -1), codes], 2)
        visual = head.nodes.visual(nodes)
    states = []
    for image in nodes:
        state = first(image, *graph).relu()
        states.append((state + second(state, *graph)).relu())
    return head.mlp(torch.cat([torch.stack(states), visual], 2)).squeeze(2) + head.bias


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("nodes", ["shared", "queries"])
@pytest.mark.parametrize("seed", range(3))
def test_the_head_and_its_gradients_match_gatv2conv_on_each_image(nodes, seed, device):
    torch.manual_seed(seed)
    settings = HeadSettings(nodes=nodes, heads=2, width=5, rare_boost=False, confidence=False, dropout=0)
    head = graph_head(settings, features=7, colours=2, labels=4 + seed).double().to(device)
    head.use_graph(random_graph(4 + seed, seed))
    inputs = torch.randn(3, 5, 7).double().to(device), torch.randn(3, 2).double().to(device)
    convs = head.first.to_torch_geometric(), head.second.to_torch_geometric()
    ours, theirs = MIRNet.of(None, head).classify(*inputs).logits, image_by_image(head, *convs, *inputs)
    assert_close(ours, theirs)
    gradients = torch.autograd.grad(ours.square().sum(), list(head.parameters()))
    head.first.conv, head.second.conv = convs
    assert_close(gradients, torch.autograd.grad(theirs.square().sum(), list(head.parameters())))


def test_the_multipliers_match_a_case_worked_by_hand():
    edges = np.array([[0, 1, 1], [1, 0, 0], [1, 0, 0]], bool)
    confidence = np.array([[0, 1, 0.25], [1, 0, 0], [0.25, 0, 0]])
    graph = LabelGraph(edges.astype(int), edges, 0.5 * edges, confidence, np.exp([0.0, -1, -3]))  # boosts of 1, 2 and 4

    def messages(**switches):
        head = graph_head(HeadSettings(**switches), 4, 0, 3)
        head.use_graph(graph)
        layer = BatchedGATv2(1, heads=1, width=1, dropout=0)
        for parameter in layer.parameters():
            parameter.data.zero_()  # so attention is even
        layer.conv.lin_l.weight.data.fill_(1)  # and a message is its source's value
        return layer(torch.tensor([[[1.0], [10], [100]]]), head.edges, head.weights, head.multiplier).flatten().tolist()

    assert messages(rare_boost=False, confidence=False) == pytest.approx([(10 + 100) / 2, 1, 1])
    assert messages(rare_boost=True, confidence=False) == pytest.approx([(2 * 10 + 4 * 100) / 2, 1, 1])
    assert messages(rare_boost=False, confidence=True) == pytest.approx([(10 + 100 / 4) / 2, 1, 1 / 4])
    assert messages(rare_boost=True, confidence=True) == pytest.approx([(2 * 10 + 100) / 2, 1, 1 / 4])


def test_a_new_layers_weights_are_spread_like_those_of_gatv2conv():
    torch.manual_seed(0)
    ours = BatchedGATv2(64, heads=16, width=64, dropout=0)
    (theirs := ours.to_torch_geometric()).reset_parameters()
    for name, weight in theirs.state_dict().items():
        assert ours.conv.state_dict()[name].std().item() == pytest.approx(weight.std().item(), rel=0.1), name


@pytest.mark.parametrize("images", [0, 2])
@pytest.mark.parametrize("joined", [False, True])
def test_a_layer_takes_an_empty_batch_and_a_graph_without_edges(images, joined):
    layer, nodes = BatchedGATv2(4, 2, 3, dropout=0), torch.randn(images, 3, 4)
    states = layer(nodes, torch.full((3, 3), joined), torch.ones(3, 3), torch.ones(3, 3))
    states.sum().backward()
    assert states.shape == (images, 3, 6)
    assert joined or torch.equal(states, layer.conv.bias.expand_as(states))


def test_query_nodes_bring_out_small_differences_between_photos_and_stored_ones_stay_as_they_were():
    """A large common offset hides the photos' differences from nodes without batch normalisation."""
    torch.manual_seed(0)
    tokens, colours = torch.randn(32) + 0.01 * torch.randn(16, 3, 32), torch.zeros(16, 0)
    stored = HeadSpec(settings=HeadSettings(), labels=2, features=32, colour_statistics=0)
    plain, standardised = (QueryNodes(spec, 0) for spec in (stored, stored.model_copy(update={"batch_norm": True})))
    assert not any("batch_norm" in name for name in plain.state_dict())
    assert plain(tokens, colours).std(0).mean() < 0.01 < 0.3 < standardised(tokens, colours).std(0).mean()
    assert standardised(tokens[:1], colours[:1]).isfinite().all()
