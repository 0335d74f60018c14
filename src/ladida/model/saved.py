"""From a model's folder or hub id to a preset that can write."""

from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import safetensors
import torch

from ladida.core import tensors
from ladida.core.errors import LadidaError, needing_memory
from ladida.core.progress import Event, Report
from ladida.core.randomness import initialising
from ladida.core.settings import Settings
from ladida.engine.pretrained import DIGESTS, download
from ladida.engine.remote import RemoteWriter, leaves_machine, sent
from ladida.presets import find, names, remote
from ladida.storage import folder
from ladida.storage.card import card
from ladida.storage.migrations import migrated
from ladida.systems.preset import Preset

Location = str | PathLike[str]


class Saved:
    """A model folder, read and checked, before its backbone is loaded."""

    def __init__(self, location: Location) -> None:
        self.path = Path(location).expanduser()
        if not self.path.exists() and isinstance(location, str) and location in folder.NAMED:
            self.path = folder.NAMED[location]
        elif not self.path.exists():
            if not isinstance(location, str) or location.count("/") != 1 or Path(location).parent.is_dir():
                raise LadidaError(f"{location}: no such model. Give a folder made by `ladida train`, or a hub id.")
            self.path = download(location)
        self.config, self.weights = folder.read(self.path)
        try:
            if (name := self.config["settings"]["preset"]) not in names():
                raise LadidaError(
                    f"its preset, {name!r}, is not registered. Install its plug-in, or call ladida.register first."
                )
            self.settings = migrated(find(name).Settings, self.config["settings"], self.config["format"])
            self.revisions = {role: self.config["revisions"][role] for role in find(self.settings.preset).needs}
            DIGESTS.update(self.config["training"].get("digests", {}))
            card(self.config)  # which reads every other field
        except LadidaError as error:
            raise LadidaError(f"{self.path}: {error} If a newer Ladida wrote this model, upgrade.") from error
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise folder.damaged(self.path, error) from error

    def build(self, settings: Settings, device: torch.device) -> Preset:
        try:
            with needing_memory(f"{self.path}: loading it ran out of memory. Close other programs."), initialising(0):
                preset = find(settings.preset)(settings, self.revisions, device, self.config["symbols"])
                preset.restore(tensors.read(self.weights)[0])
        except (KeyError, OSError, RuntimeError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise folder.damaged(self.path, error) from error
        return preset.eval()

    def build_remote(self, settings: Settings, device: torch.device, writer: RemoteWriter, report: Report) -> Preset:
        """With a server as its writer. The user is told before the first request, which precedes the slow loading."""
        if not find_spec("urllib3"):
            raise LadidaError('--writer needs urllib3. In Ladida\'s folder, run: pip install ".[remote]"')
        from ladida.engine.client import Client

        if not remote().accepts(find(settings.preset)):
            raise LadidaError(
                f"--writer: no server can follow the plans of a {settings.preset} model. "
                "Train one with --preset planner, or with --size and no --fields."
            )
        if leaves_machine(writer):
            report(Event("warning", f"{writer.url} will be sent {sent(writer)}."))
        client = Client(writer)
        return remote()(self.build(settings, device), client)
