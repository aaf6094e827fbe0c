"""Feeds the same batches to several learners. A whole step is replayed as one CUDA graph."""

import threading
from collections.abc import Iterator
from queue import Queue

import torch
from learner import Learner, wanted_changes
from samples import STRENGTHS, Delivery, Store, deliveries
from torch import Tensor
from truths import Truths

STEPS_AT_ONCE = len(STRENGTHS)


class Trainer:
    def __init__(self, learners: list[Learner], truths: Truths, seed: int) -> None:
        torch.backends.cudnn.benchmark = True
        made = deliveries(truths, seed)
        self.learners, self.store = learners, Store(made, "cuda")
        self.fresh: Queue[Delivery] = Queue(100)
        self.streams = {learner: torch.cuda.Stream() for learner in learners}
        self.batch = {name: each[0] for name, each in wanted_changes(self.store.batches()).items()}
        for _ in range(2):  # at a rate of 0, to compile and to choose algorithms
            self.step()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), capture_error_mode="thread_local"):
            self.step()
        self.graph = graph
        self.uploader = threading.Thread(target=self.upload, args=[made], daemon=True)
        self.uploader.start()

    def upload(self, made: Iterator[Delivery]) -> None:
        """On a stream of its own, so that the copies overlap the steps."""
        steps = torch.cuda.current_stream()
        with torch.cuda.stream(torch.cuda.Stream()):
            for delivery in made:
                for parts in delivery.values():
                    for name, each in parts.items():
                        parts[name] = each.cuda()
                        parts[name].record_stream(steps)
                self.fresh.put(delivery)

    def step(self) -> None:
        """The learners work side by side, but each waits for all the predictions."""
        for work in Learner.predict, Learner.learn:
            for learner, stream in self.streams.items():
                stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(stream):
                    work(learner, self.batch)
            for stream in self.streams.values():
                torch.cuda.current_stream().wait_stream(stream)

    def run(self, rate: float) -> Tensor:
        """Takes STEPS_AT_ONCE steps at that share of the full rates. Returns the mean losses."""
        if not self.uploader.is_alive():
            raise RuntimeError("no more examples are coming")
        for _ in range(self.fresh.qsize()):
            self.store.add(self.fresh.get())
        for learner in self.learners:
            learner.set_rate(rate)
            learner.losses.zero_()
        batches = wanted_changes(self.store.batches())
        for index in range(STEPS_AT_ONCE):
            torch._foreach_copy_(list(self.batch.values()), [x[index] for x in batches.values()])
            self.graph.replay()
        return torch.stack([learner.losses for learner in self.learners]) / STEPS_AT_ONCE
