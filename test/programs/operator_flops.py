"""Prints operators' inputs, in the order of their real schemas, with the FLOPs that torch.utils.flop_counter gives them."""

import json

import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

cases = []


def tensor(*shape):
    return torch.empty(shape, device="meta", dtype=torch.bfloat16)


def counted(work):
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def described(value):
    if isinstance(value, torch.Tensor):
        return {"type": "bf16", "shape": list(value.shape)}
    return None if isinstance(value, float) else value


def add(name, flops, **named):
    """An operator takes what it has a name for, and its defaults for the rest."""
    arguments = getattr(torch.ops.aten, name).default._schema.arguments
    inputs = [named.get(a.name, False if str(a.type) == "bool" else a.default_value) for a in arguments]
    cases.append({"name": f"aten::{name}", "inputs": [described(value) for value in inputs], "flops": flops})


def products():
    a, b, batch1, batch2 = tensor(5, 7), tensor(7, 11), tensor(3, 5, 7), tensor(3, 7, 11)
    one, batched = counted(lambda: a @ b), counted(lambda: batch1 @ batch2)
    for name in ("mm", "_int_mm", "_scaled_mm", "_scaled_mm_v2"):
        add(name, one, self=a, mat2=b)
    add("bmm", batched, self=batch1, mat2=batch2)
    add("mv", counted(lambda: a @ tensor(7, 1)), self=a, vec=tensor(7))
    # The counter leaves out the addition.
    for name in ("addmm", "_addmm_activation"):
        add(name, one + 5 * 11, self=tensor(11), mat1=a, mat2=b)
    add("addmm", one, self=tensor(11), mat1=a, mat2=b, beta=0)
    add("baddbmm", batched + 3 * 5 * 11, self=tensor(3, 5, 11), batch1=batch1, batch2=batch2)
    add("addbmm", batched + 5 * 11, self=tensor(5, 11), batch1=batch1, batch2=batch2)


def convolution(names, convolve, x, weight, **options):
    flops = counted(lambda: convolve(x, weight, **options))
    for name in names.split():
        add(name, flops, self=x, weight=weight, **options)
    gradient = convolve(x, weight, **options)
    for mask in ([True, True, True], [False, True, False]):
        add("convolution_backward", sum(mask[:2]) * flops, grad_output=gradient, input=x, weight=weight,
            transposed="output_padding" in options, output_mask=mask, **options)


def convolutions():
    x = tensor(2, 12, 29, 37)
    options = dict(stride=[2, 3], padding=[4, 1], dilation=[3, 2])
    plain = """cudnn_convolution cudnn_convolution_relu cudnn_convolution_add_relu miopen_convolution
        miopen_convolution_relu miopen_convolution_add_relu"""
    convolution(plain + " slow_conv_dilated2d", F.conv2d, x, tensor(8, 12, 3, 5), groups=1, **options)
    convolution(plain, F.conv2d, x, tensor(8, 3, 3, 5), groups=4, **options)
    convolution("_conv_depthwise2d miopen_depthwise_convolution", F.conv2d, x, tensor(24, 1, 3, 3), groups=12, **options)
    convolution("cudnn_convolution_transpose miopen_convolution_transpose", F.conv_transpose2d, x, tensor(12, 5, 3, 5),
                groups=2, output_padding=[1, 0], **options)
    convolution("cudnn_convolution conv_depthwise3d", F.conv3d, tensor(2, 4, 9, 10, 11), tensor(4, 1, 3, 3, 3), groups=4,
                stride=[1, 2, 3], padding=[0, 1, 2], dilation=[2, 1, 1])


def attention(queries, keys, is_causal):
    """Eight heads of queries share two of keys. A causal mask leaves the share of the work that it has ones."""
    q, k, v = tensor(3, 8, queries, 16), tensor(3, 2, keys, 16), tensor(3, 2, keys, 24)
    scores = counted(lambda: q @ tensor(3, 8, 16, keys))
    values = counted(lambda: tensor(3, 8, queries, keys) @ tensor(3, 8, keys, 24))
    for forward, backward, is_sequence_first, diagonal in (
        ("_flash_attention_forward", "_flash_attention_backward", True, keys - queries),
        ("_efficient_attention_forward", "_efficient_attention_backward", True, 0),
        ("_cudnn_attention_forward", "_cudnn_attention_backward", False, 0),
        ("_scaled_dot_product_flash_attention", "_scaled_dot_product_flash_attention_backward", False, keys - queries),
        ("_scaled_dot_product_efficient_attention", "_scaled_dot_product_efficient_attention_backward", False, 0),
        ("_scaled_dot_product_cudnn_attention", "_scaled_dot_product_cudnn_attention_backward", False, 0),
    ):
        pairs = int(torch.ones(queries, keys).tril(diagonal if is_causal else keys).sum())
        named = {name: x.transpose(1, 2) if is_sequence_first else x for name, x in dict(query=q, key=k, value=v).items()}
        named.update(is_causal=is_causal, custom_mask_type=int(is_causal), max_q=queries, max_k=keys, dropout_p=0.0)
        add(forward, (scores + values) * pairs // (queries * keys), **named)
        add(backward, (3 * scores + 2 * values) * pairs // (queries * keys), **named)


products()
convolutions()
for sizes in ((10, 10), (6, 14), (14, 6)):
    for causal in (False, True):
        attention(*sizes, causal)
print(json.dumps(cases))
