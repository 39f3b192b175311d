"""Trains a small GPT on random tokens. Its flags choose its faults."""
import argparse
import statistics

import torch
import torch.nn.functional as F
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--vocabulary", type=int, default=50304, help="50257 misaligns the last product")
parser.add_argument("--optimizer", choices=["loop", "foreach", "fused"], default="fused")
parser.add_argument("--batch", type=int, default=16)
parser.add_argument("--steps", type=int, default=40)
parser.add_argument("--recompile", action="store_true", help="compile the loss for a length that keeps changing")
options = parser.parse_args()
WIDTH, HEADS, LAYERS, LENGTH = 768, 12, 6, 1024


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class GPT(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(options.vocabulary, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.head = nn.Linear(WIDTH, options.vocabulary, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.blocks(self.embedding(tokens)))


@torch.compile(dynamic=False, disable=not options.recompile)
def penalty(logits: torch.Tensor) -> torch.Tensor:
    return logits.float().square() * 1e-4


with torch.device("cuda"):
    model = GPT()
    tokens = torch.randint(options.vocabulary, (options.batch, LENGTH + 1))
optimizer = torch.optim.AdamW(model.parameters(), foreach=options.optimizer == "foreach", fused=options.optimizer == "fused")

starts = [torch.cuda.Event(enable_timing=True) for _ in range(options.steps + 1)]
for step in range(options.steps):
    starts[step].record()
    with torch.autocast("cuda", torch.bfloat16):
        logits = model(tokens[:, :-1])
        kept = 8 + (step // 10 if options.recompile else 0)
        loss = F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten()) + penalty(logits[0, :kept].detach()).mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
starts[-1].record()
torch.cuda.synchronize()
times = [start.elapsed_time(end) for start, end in zip(starts, starts[1:])]
print(f"{len(times)} steps, mean {statistics.mean(times[1:]):.2f} ms, median {statistics.median(times):.2f} ms")
