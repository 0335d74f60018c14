"""The one training loop. It sees a loss and a validation score, and nothing of what is being trained."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import torch
from torch import Tensor, nn

from ladida.errors import LadidaError
from ladida.progress import Event
from ladida.training.run import Run

WARM_UP = 15  # steps
CHECKS = 6  # validations spread over a stage, besides those of `check_every`
CHECKING = 0.05  # the most that validation may take of a timed stage
PATIENCE = 4  # validations without a gain before a timed stage ends early
SAVE_SECONDS = 30
CLOSING = 6  # the last check, the figures and the sample take about as long as this many validations


@dataclass(frozen=True)
class Stage:
    name: str
    network: nn.Module
    loss: Callable[[int], Tensor]  # of the step number alone, so that a resumed run sees the same batches
    validate: Callable[[], float]  # lower is better
    learning_rate: float
    share: float  # the most that it may take of the run's minutes
    check_every: int  # steps
    weight_decay: float = 0.01
    average: float = 0.0  # the decay of a moving average of the weights; that is what is validated and kept


@dataclass
class State:
    began: float
    step: int = 0
    done: float = 0.0
    checked_step: int = 0
    checked_done: float = 0.0
    check_seconds: float = 0.0
    next_check: float = 0.0
    stale: int = 0
    best: float | None = None
    best_step: int = 0
    ended: float | None = None


def train(stage: Stage, run: Run) -> None:
    """Trains for the stage's part of the budget, and leaves the network at its best validated weights."""
    trainer = Trainer(stage, run)
    try:
        saved = run.spent
        while trainer.state.ended is None:
            trainer.step()
            if run.spent - saved > SAVE_SECONDS:
                trainer.save()
                saved = run.spent
    except KeyboardInterrupt:
        trainer.save()
        raise
    trainer.save()
    trainer.assign(trainer.best)
    if trainer.state.step < WARM_UP and not run.steps:
        steps = f"{trainer.state.step} step{'s' * (trainer.state.step > 1)}"
        run.report(Event("warning", f"The {stage.name} had time for only {steps}. Give it more --minutes."))


class Trainer:
    def __init__(self, stage: Stage, run: Run) -> None:
        self.stage, self.run = stage, run
        if stage.name in run.record["stages"]:
            run.rewind()
        self.state = State(**run.record["stages"].get(stage.name, {"began": run.spent}))
        self.weights = dict(stage.network.named_parameters())
        self.optimizer = torch.optim.AdamW(
            self.weights.values(), betas=(0.9, 0.98), weight_decay=stage.weight_decay, foreach=True
        )
        self.assign(self._stored("weights"))
        self.best = self._stored("best") or _copy(self.weights)
        self.average = self._stored("average") or _copy(self.weights)
        for key in ("step", "exp_avg", "exp_avg_sq"):
            for name, value in self._stored(key).items():
                self.optimizer.state[self.weights[name]][key] = value.cpu() if key == "step" else value

    def _stored(self, part: str) -> dict[str, Tensor]:
        keys = {name: f"{self.stage.name}/{part}/{name}" for name in self.weights}
        stored = self.run.tensors
        return {name: stored[key].to(self.weights[name].device) for name, key in keys.items() if key in stored}

    @torch.no_grad()
    def assign(self, values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            self.weights[name].copy_(value)

    def step(self) -> None:
        stage, run, state = self.stage, self.run, self.state
        loss = stage.loss(state.step)
        self.optimizer.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        self._require_finite(loss.item() + norm.item())
        with _uninterrupted():
            rate = min((state.step + 1) / WARM_UP, 1, 1.5 * (1 - state.done))
            self.optimizer.param_groups[0]["lr"] = stage.learning_rate * rate
            self.optimizer.step()
            state.step += 1
            for name, weight in self.weights.items():
                self.average[name].lerp_(weight.detach(), max(1 - stage.average, min(1, 10 / state.step)))
            elapsed = run.spent - state.began
            end = max(run.deadline(1) - CLOSING * state.check_seconds, run.deadline(0.75))
            allowed = min(run.deadline(stage.share), end - state.began)
            state.done = state.step / run.steps if run.steps else elapsed / max(allowed, 1e-9)
            due = state.step - state.checked_step >= stage.check_every
            due = due or state.done >= state.checked_done + 1 / CHECKS
            if state.done >= 1 or (due and (run.steps or run.spent >= state.next_check)):
                self._check()
        best = "" if state.best is None else f", best validation {state.best:.3f}"
        message = f"step {state.step}, loss {loss.item():.3f}{best}"
        run.progress(stage.name, state.done, message, elapsed * (1 / max(state.done, 1e-9) - 1))

    def _check(self) -> None:
        state, live, began = self.state, _copy(self.weights), self.run.spent
        self.assign(self.average)
        with torch.no_grad():
            score = self.stage.validate()
        self.assign(live)
        self._require_finite(score)
        state.check_seconds = self.run.spent - began
        state.next_check = began + state.check_seconds / CHECKING
        state.checked_step, state.checked_done, state.stale = state.step, state.done, state.stale + 1
        if state.best is None or score < state.best:
            state.best, state.best_step, state.stale, self.best = score, state.step, 0, _copy(self.average)
        if state.done >= 1:
            state.ended = self.run.spent
        elif state.stale >= PATIENCE and not self.run.steps:
            state.ended = self.run.spent
            self.run.note(f"The {self.stage.name} stopped improving after step {state.best_step}, so it ended early.")

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise LadidaError(
                f"The {self.stage.name}'s loss turned NaN or infinite at step {self.state.step + 1}. "
                f"Delete the checkpoint and retry with a lower {self.stage.name}_learning_rate or precision=float32."
            )

    def save(self) -> None:
        parts = {"best": self.best}
        if self.state.ended is None:
            parts |= {"weights": dict(self.weights), "average": self.average}
            for name, weight in self.weights.items():
                for key, value in self.optimizer.state[weight].items():
                    parts.setdefault(key, {})[name] = value
        run, prefix = self.run, f"{self.stage.name}/"
        with _uninterrupted():
            run.tensors = {key: value for key, value in run.tensors.items() if not key.startswith(prefix)}
            run.tensors |= {f"{prefix}{part}/{k}": v for part in parts for k, v in _copy(parts[part]).items()}
            run.record["stages"][self.stage.name] = asdict(self.state)
            run.save()


def _copy(weights: "dict[str, Tensor] | dict[str, nn.Parameter]") -> dict[str, Tensor]:
    return {name: weight.detach().clone() for name, weight in weights.items()}


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back until the block ends, so that half an update is never saved."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if held:
        signal.raise_signal(signal.SIGINT)
