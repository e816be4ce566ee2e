"""MIRNet (arXiv 2511.10013), from image to logits. In the paper's order:

1. Encoder       v = encoder(image), a ViT that a masked autoencoder has pretrained (mae.py), or any backbone
2. Label nodes   x_k = the visual feature of label k
3. Label graph   M = YᵀY; labels i and j are joined if M_ij reaches a percentile of M (labels/graph.py)
4. Attention     α_ij = softmax_j(a · LeakyReLU(W_r x_i + W_l x_j + W_e e_ij)), in two GATv2 layers (gatv2.py)
5. Multipliers   α_ij ← α_ij · (1 + log(1/π_j)) · M_ij / max M, for prevalences π
6. Messages      h_i = ReLU(Σ_j α_ij W_l x_j)
7. Fusion        logit_k = MLP([h_k, x_k]), with one MLP for all labels

Its loss is in training/losses.py.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mirnet_core.labels.graph import LabelGraph
from mirnet_core.networks.arguments import Positions, build_parts, check_images, label_names
from mirnet_core.networks.backbones import Backbone
from mirnet_core.networks.devices import Batch
from mirnet_core.networks.gatv2 import BatchedGATv2
from mirnet_core.networks.head_settings import HeadSpec
from mirnet_core.networks.heads import Head, Outputs, load_head
from mirnet_core.networks.transforms import to_unit

VISUAL_WIDTH = 128


class MIRNet(nn.Module):
    """A multi-label classifier. It takes RGB images shaped (batch, 3, height, width) in 0..1, and gives logits.

    Args:
        labels: how many labels there are, or their names.
        backbone: any timm model.
        weights: "random", "default" (timm's pretrained weights), or the hub repository of a ViT.
        size: the images' side, for a backbone that has a fixed size.
        head: "graph", "mlp", "regions", or any other value of `head.kind` in params.yaml.
        targets: the training labels, shaped (photo, label), from which the label graph and the prevalences are
            counted. NaN is unknown. Without them, every label is joined to every other alike.
        excludes: pairs of label positions that are never both true, and so are not joined.
        related: pairs that are joined as strongly as any.
        softmax_groups: groups of label positions of which exactly one is true. Each shares a softmax.
        options: `percentile`, and the other keys of the `head` section of params.yaml, such as `heads=8`.
    """

    def __init__(
        self,
        labels: int | Sequence[str],
        backbone: str | Backbone | None = "vit_base_patch16_224",
        *,
        weights: str = "random",
        size: int = 224,
        head: str | Head = "graph",
        targets: Any = None,
        excludes: Positions = (),
        related: Positions = (),
        softmax_groups: Positions = (),
        **options: Any,
    ) -> None:
        super().__init__()
        self.labels = label_names(labels)
        if not isinstance(head, Head):
            backbone, head = build_parts(
                len(self.labels), backbone, weights, size, head, targets, excludes, related, softmax_groups, options
            )
        assert not isinstance(backbone, str)
        self.backbone, self.head = backbone, head

    def forward(
        self, images: Tensor, colours: Float[Tensor, "batch statistic"] | None = None
    ) -> Float[Tensor, "batch label"]:
        """A head that reads colour statistics measures them on the images, unless they are given."""
        assert self.backbone is not None
        check_images(images, self.backbone, self.head)
        tokens = self.backbone(images)  # 1. a summary token, then a token per patch
        return self.classify(tokens, self._colours_of(images) if colours is None else colours).logits

    def classify(
        self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch statistic"]
    ) -> Outputs:
        """The rest of the forward pass, where a frozen backbone's cached tokens enter."""
        head, dtype = self.head, self.head.bias.dtype
        features = head.pool(tokens.to(dtype), head.standardise(colours).to(dtype))  # 2. a node x_k per label
        states = head.reason(features)  # 3 to 6. h_k, by attention over the label graph
        logits = head.score(states, features).to(dtype) + head.bias  # 7. MLP([h_k, x_k])
        return Outputs(tokens, colours, features, states, head.within_groups(logits))

    def logits_of(self, batch: Batch) -> Float[Tensor, "batch label"]:
        """For packed `colours` with `pixels` or, if the model has no backbone of its own, with `features`."""
        tokens = self.backbone(to_unit(batch["pixels"])) if self.backbone else batch["features"]
        return self.classify(tokens, batch["colours"]).logits

    @classmethod
    def of(cls, backbone: Backbone | None, head: Head) -> Self:
        """A model from parts that exist already. Without a backbone, it reads cached tokens."""
        return cls(head.spec.labels, backbone, head=head)

    def save(self, folder: Path) -> None:
        self.head.save(folder)
        if self.backbone:
            self.backbone.save(folder)

    @classmethod
    def load(cls, folder: Path, drop_path: float = 0.0) -> Self:
        backbone = Backbone.load(folder, drop_path) if Backbone.is_in(folder) else None
        return cls.of(backbone, load_head(folder)).eval()

    def _colours_of(self, images: Tensor) -> Tensor:
        if not self.head.colours:
            return images.new_zeros(images.shape[0], 0)
        from mirnet_core.imaging.colour_statistics import colour_statistics  # no other head needs OpenCV

        crops = (255 * images.detach().float().clamp(0, 1)).round().byte().permute(0, 2, 3, 1).contiguous()
        return torch.from_numpy(colour_statistics(crops.cpu().numpy())).to(self.head.bias)


class GraphHead(Head):
    """Steps 2 to 7: a node per label, two GATv2 layers over the label graph, and one shared MLP.

    The graph's matrices are indexed [target, source].
    """

    edges: Tensor
    weights: Tensor
    multiplier: Tensor

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        settings, labels = spec.settings, spec.labels
        state = settings.heads * settings.width
        self.nodes = NODES[settings.nodes](spec, self.colours)
        self.first = BatchedGATv2(self.nodes.width, settings.heads, settings.width, settings.dropout)
        self.second = BatchedGATv2(state, settings.heads, settings.width, settings.dropout)
        self.mlp = scoring_mlp(state + VISUAL_WIDTH)
        self.register_buffer("edges", torch.zeros(labels, labels, dtype=torch.bool))
        self.register_buffer("weights", torch.zeros(labels, labels))
        self.register_buffer("multiplier", torch.ones(labels, labels))

    def pool(
        self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch colour"]
    ) -> Float[Tensor, "batch #label feature"]:
        """2. The nodes x_k."""
        return self.nodes(tokens, colours)

    def use_graph(self, graph: LabelGraph) -> None:
        """3 and 5. The edges, their features e_ij, and the multipliers of attention, which are not renormalised."""
        self.edges.copy_(torch.tensor(graph.edges))
        self.weights.copy_(torch.tensor(graph.weights))
        self.multiplier.fill_(1)
        if self.spec.settings.rare_boost:  # on messages from a label, which is a column
            self.multiplier *= 1 + torch.log(1 / self.multiplier.new_tensor(graph.prevalence))
        if self.spec.settings.confidence:
            self.multiplier *= self.multiplier.new_tensor(graph.confidence)

    def reason(self, features: Float[Tensor, "batch _nodes feature"]) -> Float[Tensor, "batch label state"]:
        """4 to 6. The states h_k. The second layer has a residual, as in the authors' code."""
        graph = self.edges, self.weights, self.multiplier
        states = self.first(features, *graph).relu()
        return (states + self.second(states, *graph)).relu()

    def score(
        self, states: Float[Tensor, "batch label state"], features: Float[Tensor, "batch #label feature"]
    ) -> Float[Tensor, "batch label"]:
        """7. MLP([h_k, x_k])."""
        return self.mlp(torch.cat([states, self.nodes.project(features).to(states.dtype)], 2)).squeeze(2)

    def label_parameters(self) -> list[nn.Parameter]:
        return [self.bias, *self.nodes.parameters(recurse=False)]


def scoring_mlp(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1))


class SharedNodes(nn.Module):
    """The authors' nodes: each holds the same unit-length image vector, beside a one-hot code of its label.

    The vector is given once. The layers that read it add each label's code themselves.
    """

    def __init__(self, spec: HeadSpec, colours: int) -> None:
        super().__init__()
        self.width = spec.features + colours + spec.labels
        self.visual = nn.Linear(self.width, VISUAL_WIDTH)

    def forward(
        self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch colour"]
    ) -> Float[Tensor, "batch 1 feature"]:
        return nn.functional.normalize(torch.cat([tokens[:, 0], colours], 1), dim=1)[:, None]

    def project(self, nodes: Float[Tensor, "batch 1 feature"]) -> Float[Tensor, "batch label visual"]:
        of_image, of_labels = self.visual.weight.tensor_split([nodes.shape[2]], dim=1)
        return nn.functional.linear(nodes, of_image) + (self.visual.bias + of_labels.T)


class QueryNodes(nn.Module):
    """Our nodes: each label pools the tokens with a learned query, and projects the result in its own way.

    All tongues look alike to a pretrained ViT, so the pooled features differ little between photos. Batch
    normalisation brings those differences out, as in the masked autoencoder's linear probe (He et al., 2022).
    """

    width = VISUAL_WIDTH

    def __init__(self, spec: HeadSpec, colours: int) -> None:
        super().__init__()
        features, labels = spec.features, spec.labels
        self.norm = nn.LayerNorm(features)
        self.batch_norm = nn.BatchNorm1d(labels * features, affine=False) if spec.batch_norm else None
        self.queries = nn.Parameter(torch.zeros(labels, features))  # zero: start from the plain mean
        bound = (features + colours) ** -0.5
        self.projections = nn.Parameter(torch.empty(labels, features + colours, VISUAL_WIDTH).uniform_(-bound, bound))
        self.codes = nn.Parameter(0.02 * torch.randn(labels, VISUAL_WIDTH))

    def _standardised(self, pooled: Float[Tensor, "batch label width"]) -> Float[Tensor, "batch label width"]:
        if not (norm := self.batch_norm):
            return pooled
        # One photo has no spread, and a head whose shared weights are frozen keeps its statistics too.
        by_batch = norm.training and len(pooled) > 1 and self.norm.weight.requires_grad
        flat = pooled.flatten(1).to(self.queries.dtype)
        return nn.functional.batch_norm(flat, norm.running_mean, norm.running_var, training=by_batch).view_as(pooled)

    def forward(
        self, tokens: Float[Tensor, "batch token width"], colours: Float[Tensor, "batch colour"]
    ) -> Float[Tensor, "batch label visual"]:
        tokens = self.norm(tokens)
        attention = (self.queries @ tokens.mT).softmax(-1)
        pooled = torch.cat(
            [self._standardised(attention @ tokens), colours[:, None].expand(-1, len(self.queries), -1)], 2
        )
        return torch.einsum("blf,lfv->blv", pooled, self.projections) + self.codes

    def project(self, nodes: Float[Tensor, "batch label visual"]) -> Float[Tensor, "batch label visual"]:
        return nodes


NODES: dict[str, type[SharedNodes | QueryNodes]] = {"shared": SharedNodes, "queries": QueryNodes}
