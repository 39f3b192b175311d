"""An autotuned product, attention and a strided softmax in Triton."""
import sys, time
t0 = time.perf_counter()
import torch, triton, triton.language as tl

def cfg(m, n, k, w, s): return triton.Config(dict(BM=m, BN=n, BK=k), num_warps=w, num_stages=s)

@triton.autotune([cfg(32, 32, 32, 2, 2), cfg(64, 64, 32, 4, 3), cfg(128, 128, 64, 4, 4), cfg(128, 256, 64, 8, 3), cfg(256, 256, 32, 4, 2)], key=["M", "N", "K"])
@triton.jit
def matmul_kernel(A, B, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    rk = tl.arange(0, BK)
    pa = A + rm[:, None] * K + rk[None, :]
    pb = B + rk[:, None] * N + rn[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        a = tl.load(pa)
        b = tl.load(pb)
        acc = tl.dot(a, b, acc)
        pa += BK
        pb += BK * N
    tl.store(C + rm[:, None] * N + rn[None, :], acc.to(tl.float16))

@triton.jit
def attn_kernel(Q, K, V, O, S, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    base = tl.program_id(1) * S * D
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rd = tl.arange(0, D)
    q = tl.load(Q + base + rm[:, None] * D + rd[None, :])
    m = tl.full((BM,), -1e30, tl.float32)
    l = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for j in range(0, S, BN):
        rn = j + tl.arange(0, BN)
        k = tl.load(K + base + rn[:, None] * D + rd[None, :])
        s = tl.dot(q, tl.trans(k)) * 0.088
        m2 = tl.maximum(m, tl.max(s, 1))
        p = tl.exp(s - m2[:, None])
        alpha = tl.exp(m - m2)
        l = l * alpha + tl.sum(p, 1)
        v = tl.load(V + base + rn[:, None] * D + rd[None, :])
        acc = tl.dot(p.to(tl.float16), v, acc * alpha[:, None])
        m = m2
    tl.store(O + base + rm[:, None] * D + rd[None, :], (acc / l[:, None]).to(tl.float16))

@triton.jit
def colsoftmax_kernel(X, Y, N: tl.constexpr):
    at = tl.arange(0, N) * N + tl.program_id(0)  # PLANTED: column stride
    x = tl.load(X + at).to(tl.float32)
    e = tl.exp(x - tl.max(x, 0))
    tl.store(Y + at, (e / tl.sum(e, 0)).to(tl.float16))

n = 4096
a, b = torch.randn(2, n, n, device="cuda", dtype=torch.float16)
c, y = torch.empty_like(a), torch.empty_like(a)
q, k, v, o = torch.randn(4, 32, 4096, 128, device="cuda", dtype=torch.float16)
mm = lambda: matmul_kernel[lambda m: (n // m["BM"], n // m["BN"])](a, b, c, n, n, n)
at = lambda stages=3 if "fix" in sys.argv else 1: attn_kernel[(4096 // 128, 32)](q, k, v, o, 4096, 128, 128, 64, num_warps=8, num_stages=stages)  # PLANTED: no pipelining
sm = lambda: colsoftmax_kernel[(n,)](c, y, n)
mm(); at(); sm(); torch.cuda.synchronize()
print("best:", matmul_kernel.best_config, f"at {time.perf_counter()-t0:.2f}s")
t = time.perf_counter()
for step in range(300):
    mm()
    at()
    sm()
torch.cuda.synchronize()
print(f"step {(time.perf_counter()-t)/300*1e3:.3f} ms; work done at {time.perf_counter()-t0:.2f}s")
if "bench" in sys.argv:
    for name, f in [("matmul", mm), ("cublas", lambda: a @ b), ("attn stages=1", at), ("attn stages=3", lambda: at(3)), ("colsoftmax", sm)]:
        print(name, f"{triton.testing.do_bench(f)*1e3:.1f} us")
    print({str(k)[:60]: v for k, v in matmul_kernel.configs_timings.items()})
