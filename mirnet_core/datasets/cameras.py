"""The cameras that a study declares: each source, divided by any column that names a camera or a site."""

import re

import pandas as pd

from mirnet_core.datasets.catalogue import covariates
from mirnet_core.datasets.cells import plain

# The whole name must fit, since a lesion's "anatomical site" or a "clinic visit" is no camera.
CAMERA_COLUMN = re.compile(
    r"(study|imaging|capture)?(camera|device|scanner|site|clinic|hospital|cent(er|re))(id|name|code|model|type|no)?"
    r"|(采集|拍摄)?(相机|设备|仪器|医院|中心|地点)(名称|编号|型号)?"
)


def declared_cameras(records: pd.DataFrame) -> list[str]:
    """The name of each photo's camera, such as `clinic` or `clinic, site north`."""
    names = records["source"]
    for column, cells in covariates(records).items():
        if CAMERA_COLUMN.fullmatch(re.sub(r"[\W_]", "", plain(str(column)))):
            spellings = cells.groupby(cells.map(plain)).transform("first").str.strip()
            names = names.where(spellings == "", names + f", {column} " + spellings)
    return names.tolist()
