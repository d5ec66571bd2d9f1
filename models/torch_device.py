"""Where PyTorch computes, and how exactly."""

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def has_fast_bfloat16(device: str) -> bool:
    """Where bfloat16 is only emulated, it is many times slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def fastest_precision(device: str) -> torch.autocast:
    return torch.autocast(device, torch.bfloat16, enabled=has_fast_bfloat16(device))
