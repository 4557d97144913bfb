"""Which torch device a name stands for, and whether that device works."""

import torch


def find_device(name: str = "auto", local_rank: int = 0) -> torch.device:
    """The device of a name. That of "auto" is CUDA if there is one that works, and else the CPU."""
    chosen = "cpu" if name == "auto" else name
    if name in ("auto", "cuda") and torch.cuda.is_available():
        chosen = f"cuda:{local_rank % torch.cuda.device_count()}"
    try:
        device = torch.device(chosen)
        # A card may be there, and still be too old for this torch's kernels.
        torch.ones(1, device=device).exp().cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        if name == "auto":
            return torch.device("cpu")
        reason = str(error).splitlines()[0][:200]
        raise ValueError(f"device {name!r} cannot be used ({reason}); try auto or cpu") from None
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    """bfloat16 is much faster on hardware that has it, and slower where it is emulated."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    check = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return device.type == "cpu" and check is not None and bool(check())
