"""Small models on PyTorch's CPU build, whose operators launch fake kernels. Usage: torch_models.py CASE FAKES|bare"""
import copy
import ctypes
import gc
import sys

import torch
import torch.utils.checkpoint
from torch import nn

case, fakes = sys.argv[1:]
launch_kernel = lambda name: None
if fakes != "bare":
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(None, 0)
    kernels = ctypes.CDLL(f"{fakes}/torch_kernels.so")
    kernels.launchFromOperators(b"addmm mm gelu gelu_backward convolution sum _foreach_add_ _local_scalar_dense cat")
    launch_kernel = kernels.launchKernel
torch.manual_seed(1)
torch.set_num_threads(1)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(8, 32)
        self.down = nn.Linear(32, 8)

    def forward(self, x):
        wide = self.up(x)
        return self.down(nn.GELU()(wide))  # Uses a module that no one holds.


class Net(nn.Module):
    def __init__(self, wrap=lambda block, x: block(x)):
        super().__init__()
        self.stem = nn.Conv1d(2, 4, 3, stride=2, padding=1)
        block = Block()
        self.blocks = nn.ModuleList(copy.deepcopy(block) for _ in range(2))
        self.wrap = wrap

    def forward(self, x):
        x = self.stem(x).flatten(0, 1)
        for block in self.blocks:
            x = self.wrap(block, x)
        return x


def train(model, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, foreach=True)
    for x in torch.utils.data.DataLoader(torch.randn(3 * steps, 2, 16), batch_size=3, num_workers=case == "workers"):
        with torch.profiler.record_function("my forward"):
            loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(loss.item().hex())


class Launching(nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        launch_kernel(b"hand_written")
        return y


if case in ("train", "workers"):
    train(Net())
elif case == "long":
    model = Net()
    train(model, 700)
    with torch.no_grad():
        model.blocks[1](torch.ones(7, 8))
    train(model, 300)
elif case == "checkpoint":
    train(Net(lambda block, x: torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False)))
elif case == "compile":
    # Code for the CPU would need a C++ compiler, so nothing here is left for Inductor to fuse.
    class Products(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList([nn.Linear(8, 8), nn.Linear(8, 4)])

        def forward(self, x):
            x = self.layers[0](x)  # first product
            return self.layers[1](x)  # second product

    model = torch.compile(Products())
    with torch.no_grad():
        for rows in (5, 5, 6, 7):
            print(model(torch.ones(rows, 8))[0, 0].item().hex())
    counters = torch._dynamo.utils.counters
    print(dict(counters["graph_break"]), counters["stats"]["unique_graphs"])
elif case == "inputs":
    torch.cat([torch.ones(1, 2, 1, 1, 1, 3, dtype=torch.bfloat16), torch.ones(1, 2, 1, 1, 1, 4, dtype=torch.bfloat16)], 5)
    torch.ones(2, 3, dtype=torch.int32).t().sum([0], True)
    nn.Sequential(Launching())(torch.ones(2))
elif case == "reused-addresses":
    for turn in range(20):
        names = ["a", "b"][:: 1 if turn % 2 else -1]
        model = nn.Sequential()
        for name in names:
            model.add_module(name, nn.Linear(4, 4, bias=name == "a"))
        model(torch.ones(2, 4))
        del model
        gc.collect()
