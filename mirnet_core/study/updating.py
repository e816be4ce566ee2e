"""Bringing a study to this version of MIRNet. If it is stopped at any point, the same call finishes the job."""

from mirnet_core.datasets.settings import Source
from mirnet_core.errors import MirnetError
from mirnet_core.files import scratch_folder
from mirnet_core.progress import warn
from mirnet_core.segmentation.manual import tie_manual_masks
from mirnet_core.study.clean_copy import write_clean_copy
from mirnet_core.study.label_columns import declined_columns
from mirnet_core.study.raw_copy import RawCopy
from mirnet_core.study.study import MANUAL_MASKS, Study


def update_study(study: Study, force: bool) -> None:
    study.params.read()  # so that a fault in it is met before anything changes
    study.replace_pipeline(force)
    study.params.migrate()
    tie_manual_masks(study.root)
    for name, source in study.params.own_sources().items():
        copy = RawCopy(study, name)
        if source.path == copy.path and copy.record.format == 1:
            try:
                _clean(study, source, copy)
            except MirnetError as error:
                raise MirnetError(f"{error}\nOnce {copy.path} can be read, run `mirnet update` again.") from error
    if masks := [name for name in study.git("ls-files", MANUAL_MASKS).splitlines() if not name.endswith("README.md")]:
        warn(f"DVC now keeps your {len(masks):,} manual masks. Your earlier commits still hold them, with their names.")
    study.start_keeping_manual_masks()
    study.write_marker()  # last, so that an update that was cut short is asked for again


def _clean(study: Study, source: Source, copy: RawCopy) -> None:
    """Cut a copy down to what the pipeline reads. Version 0.1.0 copied the user's whole folder."""
    if not copy.folder.is_dir():
        raise MirnetError(f"{copy.path} is missing. Run `dvc pull {copy.path}.dvc`.")
    listing = study.listing(source)
    with scratch_folder(copy.folder.parent) as scratch:
        staged = write_clean_copy(listing, scratch / "clean").folder
        copy.replace(staged, "itself", declined_columns(copy.folder, listing.layout))
