"""Settings of training in several processes."""

from pydantic import Field

from mirnet_core.settings import Settings


class DistributedSettings(Settings):
    """Pretraining and fine-tuning on several GPUs or machines. They share each batch, whose size stays as set."""

    section = "distributed"
    untracked = ("address", "port")

    processes: int = Field(1, ge=1, le=64, description="on each machine; one for each GPU")
    machines: int = Field(1, ge=1, le=256, description="the others join by hand: see the manual's guide to GPUs")
    address: str = Field("127.0.0.1", min_length=1, description="of the machine that runs DVC")
    port: int = Field(29500, ge=1024, le=65535, description="a free port there")

    @property
    def total(self) -> int:
        return self.processes * self.machines
