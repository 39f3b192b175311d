"""A training step in JAX. Usage: jax_step.py [nosync] [resident]"""
import sys, time
t0 = time.perf_counter()
import jax, jax.numpy as jnp, numpy as np
D, H, S, B, L = 512, 8, 512, 32, 3
rng = np.random.default_rng(0)
w = lambda *s: jnp.asarray(rng.normal(0, .02, s).astype(np.float32))
params = [dict(qkv=w(D, 3 * D), o=w(D, D), up=w(D, 4 * D), down=w(4 * D, D)) for _ in range(L)]

def block(p, x):
    with jax.named_scope("attention"):
        q, k, v = (t.reshape(B, S, H, D // H) for t in jnp.split(x @ p["qkv"], 3, -1))
        s = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 8)
        x = x + jnp.einsum("bhqk,bkhd->bqhd", s, v).reshape(B, S, D) @ p["o"]
    with jax.named_scope("mlp"):
        return x + jax.nn.gelu(x @ p["up"]) @ p["down"]

def loss_fn(params, x):
    for p in params:
        x = block(p, x)
    return jnp.mean(x ** 2)

@jax.jit
def step(params, x):
    loss, g = jax.value_and_grad(loss_fn)(params, x)
    return jax.tree.map(lambda p, g: p - 1e-3 * g, params, g), loss

batch = rng.normal(size=(B, S, D)).astype(np.float32)
if "resident" in sys.argv:
    batch = jax.device_put(batch)
params, loss = step(params, batch); float(loss)
print(f"compiled at {time.perf_counter()-t0:.2f}s")
t = time.perf_counter()
for i in range(100):
    params, loss = step(params, batch)  # PLANTED: numpy batch uploaded each step
    if "nosync" not in sys.argv:
        last = float(loss)  # PLANTED: sync
float(loss)
print(f"step {(time.perf_counter()-t)*10:.2f} ms; work done at {time.perf_counter()-t0:.2f}s")
