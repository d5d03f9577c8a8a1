from jaxconv._ops.conv.lowerings import fft, lax, matmul, shift, winograd
from jaxconv._ops.conv.op import Conv

LOWERINGS = {"lax": lax, "shift": shift, "matmul": matmul, "winograd": winograd, "fft": fft}


def choose(op: Conv, role: str, platform: str) -> str:
    return "matmul"
