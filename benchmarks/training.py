"""Trainings per hour of the `mnist` preset's LeNet-5, beside a plain PyTorch loop with the same recipe.

python benchmarks/training.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from adequacy.data import load_set
from adequacy.execution.jobs import plan_jobs
from adequacy.execution.runner import Runner, start_workers
from adequacy.models import lenet5
from adequacy.mutation import Subject
from adequacy.mutation.instances import predict
from adequacy.studies import preset

CPU = torch.device("cpu")
subject = Subject(load_set("mnist:train"), load_set("mnist:test"), lenet5, recipe := preset("mnist").recipe)
tensors = TensorDataset(
    torch.tensor(subject.train.inputs[:, None, :, :, 0]) / 255, torch.tensor(subject.train.targets)
)


def plain_training(seed: int) -> nn.Module:
    """A DataLoader over tensors in memory, the default layout, one process on all cores."""
    torch.manual_seed(seed)
    model, loader = lenet5(), DataLoader(tensors, recipe.batch_size, shuffle=True, drop_last=True)
    optimiser = torch.optim.Adam(model.parameters(), recipe.learning_rate)
    steps = recipe.epochs * len(loader)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 0.5) / steps / 0.2, (1 - (step + 0.5) / steps) / 0.8)
    )
    for _ in range(recipe.epochs):
        for images, labels in loader:
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimiser.step()
            schedule.step()
    return model


def report(name: str, models: list[nn.Module], seconds: float) -> float:
    accuracy = np.mean([predict(model, subject.test, CPU) == subject.test.targets for model in models])
    per_hour = 3600 * len(models) / seconds
    print(f"{name}: {per_hour:,.0f} trainings per hour, accuracy {accuracy:.2%}")
    return per_hour


with tempfile.TemporaryDirectory() as folder, start_workers(None, None, "cpu") as workers:
    plan = plan_jobs(subject, [], 1, 5 * workers.count, 0)
    runner = Runner(subject, plan, Path(folder), workers, "cpu")
    runner.train(plan.jobs[: workers.count])  # the workers' start is paid once per study, like our imports
    start = time.perf_counter()
    runner.train(timed := plan.jobs[workers.count :])
    seconds = time.perf_counter() - start
    ours = report(f"adequacy, {workers.count} workers", [runner.model(job) for job in timed], seconds)

torch.optim.Adam(lenet5().parameters())  # its first use imports for seconds
start = time.perf_counter()
models = [plain_training(seed) for seed in range(3)]
plain = report("plain loop", models, time.perf_counter() - start)
print(f"ratio {ours / plain:.2f} (target 2.5)")
