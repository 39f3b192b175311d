"""Eager generation with a Llama of a billion random weights."""
import sys, time, contextlib
t0 = time.perf_counter()
import torch
from transformers import LlamaConfig, LlamaForCausalLM
print(f"import {time.perf_counter()-t0:.2f}s")
cfg = LlamaConfig(hidden_size=2048, intermediate_size=8192, num_hidden_layers=16, num_attention_heads=32,
                  num_key_value_heads=8, vocab_size=128256, tie_word_embeddings=True, max_position_embeddings=4096)
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    model = LlamaForCausalLM(cfg).eval()
torch.set_default_dtype(torch.float32)
if "no-cudnn" in sys.argv:
    torch.backends.cuda.enable_cudnn_sdp(False)
prompt = torch.randint(10, 1000, (1, 128), device="cuda")

def answer(n):
    out = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=n, min_new_tokens=n, do_sample=False, pad_token_id=0)
    return out[0].tolist()

def timed(n, tag=""):
    t = time.perf_counter()
    answer(n)
    ms = (time.perf_counter() - t) / n * 1e3
    print(f"{tag}{n} tokens: {ms:.2f} ms/token")
    return ms

timed(4, "warm-up ")
first, *later = [timed(48) for _ in range(4)]
print(f"mean_ms_per_token={(first + sum(later)) / 4:.2f} later_ms_per_token={sorted(later)[1]:.2f}")
print(f"work done at {time.perf_counter()-t0:.2f}s")
if "prof" in sys.argv:
    from torch.profiler import profile, ProfilerActivity as A
    t = time.perf_counter()
    with profile(activities=[A.CPU, A.CUDA]) as p:
        timed(16, "torch.profiler ")
    ka = p.key_averages()
    print(ka.table(sort_by="self_cuda_time_total", row_limit=22, max_name_column_width=60))
    print(ka.table(sort_by="self_cpu_time_total", row_limit=10, max_name_column_width=60))
    print(f"profiler to table {time.perf_counter()-t:.2f}s")
    with profile(activities=[A.CPU, A.CUDA], record_shapes=True, with_stack=True, with_modules=True) as p:
        answer(4)
    p.export_chrome_trace("llama-torchprof.json.gz")
