"""Check all of params.yaml, before any slow stage starts."""

from pathlib import Path

from mirnet_core.errors import MirnetError
from mirnet_core.files import write_json
from mirnet_core.inference.transfer import check_architecture
from mirnet_core.labels.schema import Schema
from mirnet_core.links import refuse_linked_folders
from mirnet_core.params.no_effect import effective_settings, idle_settings
from mirnet_core.params.sections import Params
from mirnet_core.progress import warn
from mirnet_core.report.outdated import stylesheet
from mirnet_core.settings import read_yaml
from stages.support import paths
from stages.support.paths import imported
from stages.support.running import PARAMS, run


def main() -> None:
    params = Params.parse(read_yaml(PARAMS), PARAMS)
    schema = Schema.load(Path(params.label_schema))
    for name, source in params.sources.items():
        drawn_later = Path(source.path).is_relative_to(paths.DEMO)
        if not drawn_later and not Path(source.path).is_dir():
            raise MirnetError(
                f"{PARAMS}, sources.{name}.path: there is no folder {source.path}. "
                "Fetch it with `dvc pull`, or correct the path (DVC does not expand ~)."
            )
        refuse_linked_folders(Path(source.path))
        if not Path(source.layout).is_file():
            raise MirnetError(f"{PARAMS}, sources.{name}.layout: there is no file {source.layout}.")
    for key, name in params.imported_files.items():
        bundle = imported(name, key)
        if key == "pretrain.from_bundle":
            check_architecture(params.model_dump(mode="json"), bundle)
    for message in idle_settings(params, schema):
        warn(f"{PARAMS}: {message}")
    paths.REPORT_STYLE.write_text(stylesheet(effective_settings(params, schema)), encoding="utf-8", newline="\n")
    # Constant, so that a change of settings reruns only the stages that read it.
    write_json(paths.SETTINGS_CHECKED, {"valid": True})


if __name__ == "__main__":
    run(main)
