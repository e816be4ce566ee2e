"""The `report` section of params.yaml."""

from pydantic import Field

from mirnet_core.settings import Settings


class ReportSettings(Settings):
    """metrics/report.html and its figures."""

    section = "report"

    photos: bool = Field(True, description="false leaves out every patient photo and file name, for sharing")
