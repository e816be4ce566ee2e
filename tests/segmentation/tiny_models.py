"""OWL-ViT and SAM 2 with a few thousand random weights, saved as the hub's folders are."""

import string

import torch
from transformers import CLIPTokenizer, OwlViTConfig, OwlViTForObjectDetection, Sam2Config, Sam2Model


def save_detector(folder):
    torch.manual_seed(0)
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    words = ["!", *letters, "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {word: number for number, word in enumerate(words)}
    CLIPTokenizer(vocab=vocabulary, merges=[], pad_token="!").save_pretrained(folder)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": len(words), "max_position_embeddings": 32, "bos_token_id": 53, "eos_token_id": 54}
    config = OwlViTConfig(
        text_config=shape | text, vision_config=shape | {"image_size": 64, "patch_size": 16}, projection_dim=16
    )
    model = OwlViTForObjectDetection(config)
    for weight in (*model.box_head.parameters(), *model.class_head.parameters()):
        torch.nn.init.normal_(weight, std=0.1)
    model.save_pretrained(folder)
    return folder


def save_sam(folder, size=64):
    torch.manual_seed(0)
    widths = [8, 16, 32, 64]
    backbone = {
        "model_type": "sam2_hiera_det_model",
        "hidden_size": 8,
        "embed_dim_per_stage": widths,
        "blocks_per_stage": [1, 2, 2, 1],
    }
    backbone |= {"global_attention_blocks": [], "num_attention_heads_per_stage": [1, 1, 1, 1]}
    vision = {"backbone_config": backbone, "backbone_channel_list": widths[::-1], "fpn_hidden_size": 32}
    config = Sam2Config(
        vision_config=vision | {"backbone_feature_sizes": [[size // stride] * 2 for stride in (4, 8, 16)]},
        prompt_encoder_config={"hidden_size": 32, "image_size": size},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 32, "num_attention_heads": 2, "iou_head_hidden_dim": 32},
        initializer_range=0.2,
    )
    Sam2Model(config).save_pretrained(folder)
    return folder
