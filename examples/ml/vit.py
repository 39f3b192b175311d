"""Trains a vision transformer. Its flags choose its faults."""
import argparse, io, json, time, statistics
t0 = time.perf_counter()
import numpy as np, torch, timm
from PIL import Image
from torchvision import transforms as T
from torch.profiler import record_function
ap = argparse.ArgumentParser()
ap.add_argument("--workers", type=int, default=-1)  # -1: batches ready in pinned memory
ap.add_argument("--steps", type=int, default=30)
for f in "amp tf32 compile nosync leak prof sweep nvtx".split():
    ap.add_argument("--" + f, action="store_true")
a = ap.parse_args()
print(f"import {time.perf_counter()-t0:.2f}s")
B = 64

class Jpegs(torch.utils.data.Dataset):
    def __init__(self, n):
        img = Image.fromarray(np.random.randint(0, 255, (47, 62, 3), dtype=np.uint8)).resize((500, 375))
        buf = io.BytesIO(); img.save(buf, "JPEG"); self.jpeg, self.n = buf.getvalue(), n
        self.tf = T.Compose([T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize([.5]*3, [.5]*3)])
    def __len__(self): return self.n
    def __getitem__(self, i):
        img = Image.open(io.BytesIO(self.jpeg)).convert("RGB")
        return self.tf(img), i % 1000

def batches(steps):
    if a.workers >= 0:
        return torch.utils.data.DataLoader(Jpegs(B * steps), batch_size=B, num_workers=a.workers)
    return [(torch.randn(B, 3, 224, 224).pin_memory(), torch.randint(0, 1000, (B,)).pin_memory())] * steps

net = timm.create_model("vit_small_patch16_224", pretrained=False, depth=6).cuda()
model = torch.compile(net, mode="reduce-overhead") if a.compile else net
opt = torch.optim.AdamW(net.parameters(), 1e-4)
kept = []

def grad_norm():
    total = 0.0
    for p in net.parameters():
        total += p.grad.norm().item() ** 2  # PLANTED: one sync per parameter
    return total ** 0.5

def train(loader, tag=""):
    torch.backends.cuda.matmul.allow_tf32 = a.tf32
    times, t = [], time.perf_counter()
    for x, y in loader:
        if a.nvtx: torch.cuda.nvtx.range_push("step")
        x, y = x.cuda(non_blocking=True), y.cuda(non_blocking=True)
        opt.zero_grad()
        with record_function("my_forward"), torch.autocast("cuda", torch.bfloat16, enabled=a.amp):
            loss = torch.nn.functional.cross_entropy(model(x), y)
        with record_function("my_backward"):
            loss.backward()
        if not a.nosync:
            norm = grad_norm()
        opt.step()
        if not a.nosync:
            last = loss.item()  # PLANTED: sync per step
        if a.leak:
            kept.append(x.repeat(4, 1, 1, 1))  # PLANTED: leaks 154 MB a step
        if a.nvtx: torch.cuda.nvtx.range_pop()
        now = time.perf_counter(); times.append(now - t); t = now
    torch.cuda.synchronize(); times[-1] += time.perf_counter() - t
    rest = times[4:] or times
    print(f"{tag} first {times[0]:.2f}s; step mean {statistics.mean(rest)*1e3:.2f} ms median {statistics.median(rest)*1e3:.2f} ms; max allocated {torch.cuda.max_memory_allocated()/2**20:.0f} MiB reserved {torch.cuda.max_memory_reserved()/2**20:.0f} MiB")

if a.nvtx:
    with torch.autograd.profiler.emit_nvtx(record_shapes=True):
        train(batches(a.steps))
else:
    train(batches(a.steps))
print(f"work done at {time.perf_counter()-t0:.2f}s")
if a.prof:
    from torch.profiler import profile, ProfilerActivity as A
    data = batches(5)
    with profile(activities=[A.CPU, A.CUDA], record_shapes=True, with_flops=True, profile_memory=True) as p:
        train(data, "torch.profiler")
    print(p.key_averages().table(sort_by="self_cuda_time_total", row_limit=24, max_name_column_width=70))
    print("self_device_us_a_step=" + json.dumps({e.key: e.self_device_time_total / len(data) for e in p.key_averages()}))
    p.export_chrome_trace("train-torchprof.json.gz")
if a.sweep:
    for a.tf32, a.amp, a.nosync in [(0,0,1), (1,0,0), (0,1,0), (0,1,1)]:
        a.tf32, a.amp = bool(a.tf32), bool(a.amp)
        train(batches(44), f"tf32={a.tf32} amp={a.amp} nosync={a.nosync}")
