"""Trains a ResNet with gradient accumulation, and evaluates it after each epoch."""
import statistics
import time

import torch
import torchvision

EPOCHS, STEPS, MICRO_BATCHES, EVALUATED_BATCHES = 3, 12, 3, 10
model = torchvision.models.resnet50().cuda().to(memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
images = torch.randn(128, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)
labels = torch.randint(1000, (128,), device="cuda")

times = []
for epoch in range(EPOCHS):
    model.train()
    for _ in range(STEPS):
        start = time.perf_counter()
        for _ in range(MICRO_BATCHES):
            with torch.autocast("cuda", torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(model(images), labels)
            (loss / MICRO_BATCHES).backward()
        optimizer.step()
        optimizer.zero_grad()
        last_loss = loss.item()
        times.append(time.perf_counter() - start)
    model.eval()
    with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
        right = sum((model(images).argmax(1) == labels).sum() for _ in range(EVALUATED_BATCHES))
    print(f"epoch {epoch}: loss {last_loss:.2f}, {int(right)} right")
print(f"{len(times)} steps, median {statistics.median(times) * 1e3:.2f} ms")
