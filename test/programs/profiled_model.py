"""Writes torch.profiler's own trace of a training step on the CPU, whose last block is checkpointed."""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(8, 32), nn.Linear(32, 8)

    def forward(self, x):
        return self.down(self.up(x).relu()).tanh()


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv1d(2, 4, 3, stride=2, padding=1)
        self.blocks = nn.ModuleList(Block() for _ in range(2))

    def forward(self, x):
        x = self.blocks[0](self.stem(x).flatten(0, 1))
        return checkpoint(self.blocks[1], x, use_reentrant=False)


model = Model()
with torch.profiler.profile(record_shapes=True, with_stack=True) as profiler:
    model(torch.ones(5, 2, 16)).sum().backward()
profiler.export_chrome_trace(sys.argv[1])
