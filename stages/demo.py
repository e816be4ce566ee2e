"""Stage: the synthetic demo set."""

from mirnet_core.datasets.demo.writing import DemoSettings, write_demo
from stages.support import paths
from stages.support.running import read_params, run


def main() -> None:
    """Draw tongues with masks and labels, so that the pipeline runs without any download."""
    write_demo(paths.DEMO, read_params(DemoSettings))


if __name__ == "__main__":
    run(main)
