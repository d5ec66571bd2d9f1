"""The box models' real architectures at a small size, saved as transformers saves them, and a Gemini API."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
import transformers as tf
from tokenizers import AddedToken, pre_tokenizers

KEY = "not-a-real-key-0123456789"


def save(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return str(folder)


def small_sam(folder):
    """Random weights, but for a last layer that makes masks fill the tile."""
    torch.manual_seed(0)
    backbone = {
        "hidden_size": 8,
        "blocks_per_stage": [1, 1, 1, 1],
        "embed_dim_per_stage": [8, 16, 32, 64],
        "num_attention_heads_per_stage": [1, 1, 1, 1],
        "window_size_per_stage": [8, 4, 8, 4],
        "global_attention_blocks": [],
    }
    config = tf.Sam2Config(
        vision_config={
            "backbone_config": tf.Sam2HieraDetConfig(**backbone),
            "backbone_channel_list": [64, 32, 16, 8],
            "fpn_hidden_size": 32,
        },
        prompt_encoder_config={"hidden_size": 32},
        mask_decoder_config={
            "hidden_size": 32,
            "mlp_dim": 32,
            "num_attention_heads": 2,
            "iou_head_hidden_dim": 16,
        },
    )
    network = tf.Sam2Model(config)
    network.mask_decoder.upscale_conv2.bias.data.fill_(5)
    for head in network.mask_decoder.output_hypernetworks_mlps:
        head.proj_out.bias.data.fill_(5)
    return save(folder, network)


def small_grounding_dino(folder):
    torch.manual_seed(0)
    words = [
        "[PAD]",
        *(f"[unused{at}]" for at in range(99)),
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        ".",
        "insect",
    ]
    text = {"vocab_size": len(words), "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = tf.GroundingDinoConfig(
        backbone_config=tf.SwinConfig(
            patch_size=16,
            embed_dim=8,
            depths=[1, 1, 1],
            num_heads=[1, 1, 1],
            window_size=4,
            out_indices=[2, 3],
        ),
        text_config={**text, "intermediate_size": 16},
        d_model=32,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        num_queries=3,
        num_feature_levels=2,
    )
    network = tf.GroundingDinoForObjectDetection(config)
    tokenizer = tf.BertTokenizer(vocab={word: at for at, word in enumerate(words)})
    return save(folder, network, tf.GroundingDinoProcessor(tf.GroundingDinoImageProcessor(), tokenizer))


def small_florence(folder, answer):
    """Its generation settings force these tokens, through real beam search and decoding."""
    torch.manual_seed(0)
    words = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = tf.BartTokenizer(
        vocab={word: at for at, word in enumerate(words)},
        merges=[],
        extra_special_tokens={"image_token": "<image>"},
    )
    tokenizer.add_tokens([AddedToken(f"<loc_{at}>", special=True) for at in range(1000)])
    text = {"vocab_size": len(tokenizer), "d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
    text |= {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("ffn_dim", 16), ("attention_heads", 1))
    }
    vision = {
        "embed_dim": [8] * 4,
        "depths": [1] * 4,
        "num_heads": [1] * 4,
        "num_groups": [1] * 4,
        "projection_dim": 16,
    }
    network = tf.Florence2ForConditionalGeneration(
        tf.Florence2Config(text_config=text, vision_config=vision, image_token_id=tokenizer.image_token_id)
    )
    tokens = [2, *tokenizer.encode(answer, add_special_tokens=False), 2]
    network.generation_config.sequence_bias = [
        [tokens[max(end - 2, 1) : end], 50.0 if end == 2 else 200.0] for end in range(2, len(tokens) + 1)
    ]
    pictures = tf.CLIPImageProcessor(
        size={"height": 64, "width": 64}, do_center_crop=False, image_seq_length=5
    )
    processor = tf.Florence2Processor(
        pictures, tokenizer, post_processor_config={"description_with_bboxes_or_polygons": {}}
    )
    return save(folder, network, processor)


def said(text):
    return 200, {
        "candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}]
    }


@contextlib.contextmanager
def gemini_api(monkeypatch, *replies):
    """Serves pairs of status and body in turn, the last one for ever. Yields the requests as they come.

    A status of None drops the connection.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = replies[min(len(requests), len(replies) - 1)]
            requests.append(
                {"path": self.path, "key": self.headers["x-goog-api-key"], "at": time.monotonic(), **body}
            )
            if status is None:
                return
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GEMINI_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield requests
        server.shutdown()
