"""The same small job in several Python frameworks. Usage: frameworks.py jax|cupy|numba|torch-compile|torch-profiler"""
import sys

COUNT, STEPS = 1 << 24, 50


def with_jax() -> float:
    import jax

    step = jax.jit(lambda values: jax.numpy.sin(values) * 0.5 + 1)
    values = jax.numpy.zeros(COUNT)
    for _ in range(STEPS):
        values = step(values)
    return float(values[0])


def with_cupy() -> float:
    import cupy

    values = cupy.zeros(COUNT, dtype="float32")
    for _ in range(STEPS):
        values = cupy.sin(values) * 0.5 + 1
    return float(values[0])


def with_numba() -> float:
    import math

    import numpy

    # Numba's CUDA target still asks for names that NumPy has dropped.
    for old, new in {"row_stack": "vstack", "trapz": "trapezoid", "in1d": "isin"}.items():
        if not hasattr(numpy, old):
            setattr(numpy, old, getattr(numpy, new))
    from numba import cuda

    @cuda.jit(lineinfo=True)
    def step(values):
        at = cuda.grid(1)
        values[at] = math.sin(values[at]) * 0.5 + 1

    values = cuda.to_device(numpy.zeros(COUNT, dtype="float32"))
    for _ in range(STEPS):
        step[COUNT // 256, 256](values)
    return float(values.copy_to_host()[0])


def with_torch(wrap=lambda step: step) -> float:
    import torch

    step = wrap(lambda values: values.sin() * 0.5 + 1)
    values = torch.zeros(COUNT, device="cuda")
    for _ in range(STEPS):
        values = step(values)
    return float(values[0])


def with_torch_compile() -> float:
    import torch

    return with_torch(torch.compile)


def with_torch_profiler() -> float:
    import torch

    with_torch()
    with torch.profiler.profile() as profile:
        value = with_torch()
    print(f"kernels={sum(event.device_type.name == 'CUDA' for event in profile.events())}", file=sys.stderr)
    return value


print(f"value={globals()['with_' + sys.argv[1].replace('-', '_')]():.4f}")
