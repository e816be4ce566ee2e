"""The `report` section of params.yaml."""

from pydantic import Field

from mirnet_core.settings import Settings


class ReportSettings(Settings):
    """metrics/report.html, which is safe to send, and the page of photos in metrics/photos/."""

    section = "report"

    photos: bool = Field(True, description="false leaves the second page, of patients' photos, empty")
