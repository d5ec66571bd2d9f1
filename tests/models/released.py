"""The keys and shapes that the original Mask2Former and Mask DINO save, listed from their sources.

Sources: facebookresearch/Mask2Former at 161be51 and IDEA-Research/MaskDINO at 30127d0, with the MassID45
authors' configurations. The ResNet's come from Detectron2 itself.
"""

import torch
from detectron2.config import get_cfg
from detectron2.modeling import build_backbone

WIDTH = 256


def layer(name, outputs, *inputs):
    return {f"{name}.weight": (outputs, *inputs), f"{name}.bias": (outputs,)}


def perceptron(name, *widths):
    return joined(layer(f"{name}.layers.{at}", widths[at + 1], widths[at]) for at in range(len(widths) - 1))


def attention(name):
    packed = {f"{name}.in_proj_weight": (3 * WIDTH, WIDTH), f"{name}.in_proj_bias": (3 * WIDTH,)}
    return packed | layer(f"{name}.out_proj", WIDTH, WIDTH)


def deformable(name, levels):
    outputs = {"sampling_offsets": 64 * levels, "attention_weights": 32 * levels}
    outputs |= {"value_proj": WIDTH, "output_proj": WIDTH}
    return joined(layer(f"{name}.{part}", size, WIDTH) for part, size in outputs.items())


def feedforward(name, hidden, *norms):
    keys = layer(f"{name}.linear1", hidden, WIDTH) | layer(f"{name}.linear2", WIDTH, hidden)
    return keys | joined(layer(f"{name}.{norm}", WIDTH) for norm in norms)


def joined(parts, prefix=""):
    return {prefix + key: shape for part in parts for key, shape in part.items()}


def pixel_decoder(projections, hidden):
    parts = [
        {"transformer.level_embed": (len(projections), WIDTH)},
        {"adapter_1.weight": (WIDTH, 256, 1, 1), "layer_1.weight": (WIDTH, WIDTH, 3, 3)},
        layer("adapter_1.norm", WIDTH),
        layer("layer_1.norm", WIDTH),
        layer("mask_features", WIDTH, WIDTH, 1, 1),
    ]
    for at, inputs in enumerate(projections):
        parts += [layer(f"input_proj.{at}.0", WIDTH, *inputs), layer(f"input_proj.{at}.1", WIDTH)]
    for name in (f"transformer.encoder.layers.{at}" for at in range(6)):
        parts += [
            deformable(f"{name}.self_attn", len(projections)),
            feedforward(name, hidden, "norm1", "norm2"),
        ]
    return joined(parts, "sem_seg_head.pixel_decoder.")


def mask2former(classes=1):
    queries_key = "query_feat" if classes == 1 else "static_query"  # The COCO weights are older.
    parts = [
        {f"{queries_key}.weight": (100, WIDTH), "query_embed.weight": (100, WIDTH)},
        {"level_embed.weight": (3, WIDTH)},
        layer("decoder_norm", WIDTH),
        layer("class_embed", classes + 1, WIDTH),
        perceptron("mask_embed", WIDTH, WIDTH, WIDTH, WIDTH),
    ]
    for at in range(9):
        own, cross = f"transformer_self_attention_layers.{at}", f"transformer_cross_attention_layers.{at}"
        parts += [attention(f"{own}.self_attn"), layer(f"{own}.norm", WIDTH)]
        parts += [attention(f"{cross}.multihead_attn"), layer(f"{cross}.norm", WIDTH)]
        parts += [feedforward(f"transformer_ffn_layers.{at}", 2048, "norm")]
    encoder = pixel_decoder([(2048, 1, 1), (1024, 1, 1), (512, 1, 1)], 1024)
    return encoder | joined(parts, "sem_seg_head.predictor.") | {"criterion.empty_weight": (classes + 1,)}


def mask_dino(classes=1):
    parts = [
        layer("enc_output", WIDTH, WIDTH),
        layer("class_embed", classes, WIDTH),
        {"label_enc.weight": (classes, WIDTH)},
        *(layer(name, WIDTH) for name in ("enc_output_norm", "decoder_norm", "decoder.norm")),
        perceptron("mask_embed", WIDTH, WIDTH, WIDTH, WIDTH),
        perceptron("_bbox_embed", WIDTH, WIDTH, WIDTH, 4),
        perceptron("decoder.ref_point_head", 2 * WIDTH, WIDTH, WIDTH),
    ]
    for at in range(9):
        name = f"decoder.layers.{at}"
        parts += [attention(f"{name}.self_attn"), deformable(f"{name}.cross_attn", 4)]
        parts += [feedforward(name, 2048, "norm1", "norm2", "norm3")]
        parts += [perceptron(f"{owner}bbox_embed.{at}", WIDTH, WIDTH, WIDTH, 4) for owner in ("", "decoder.")]
    encoder = pixel_decoder([(512, 1, 1), (1024, 1, 1), (2048, 1, 1), (2048, 3, 3)], 2048)
    return encoder | joined(parts, "sem_seg_head.predictor.") | {"criterion.empty_weight": (classes + 1,)}


def detectron_resnet():
    """The transformers' backbone, with a different value in each weight of its frozen norms."""
    config = get_cfg()
    config.MODEL.RESNETS.STRIDE_IN_1X1 = False
    config.MODEL.RESNETS.OUT_FEATURES = ["res2", "res3", "res4", "res5"]
    resnet = build_backbone(config).eval()
    for buffer in resnet.buffers():
        buffer.uniform_(0.3, 0.7)
    return resnet


def random_state(shapes, resnet):
    """Weights of about the size that trained ones have."""
    state = {f"backbone.{key}": value for key, value in resnet.state_dict().items()}
    for key, shape in shapes.items():
        values = torch.empty(shape).uniform_(-1, 1)
        is_scale = len(shape) == 1 and key.endswith("weight")
        state[key] = 1 + values / 4 if is_scale else values * (3 / max(values[0].numel(), 100)) ** 0.5
    return state
