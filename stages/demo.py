"""Stage: the synthetic demo set."""

from mirnet_core.datasets.demo.settings import DemoSettings
from mirnet_core.datasets.demo.writing import write_demo
from stages import paths
from stages.running import read_params, run


def main() -> None:
    """Draw tongues with masks and labels, so that the pipeline runs without any download."""
    write_demo(paths.DEMO, read_params(DemoSettings))


if __name__ == "__main__":
    run(main)
