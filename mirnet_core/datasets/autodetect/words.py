"""What people call their folders and columns."""

import re

from mirnet_core.datasets.cells import SPLITS, plain


class Words:
    """Finds any of some words in a name: `Train_Masks2` and `trainMask` both hold "mask"."""

    def __init__(self, pattern: str, chinese: str = "") -> None:
        self.pattern = "|".join([*pattern.split(), *chinese.split()])
        self._whole = re.compile(self.pattern)
        self._within = re.compile("|".join([f"(?<![a-z])(?:{'|'.join(pattern.split())})(?![a-z])", *chinese.split()]))

    def within(self, name: str) -> bool:
        return bool(self._within.search(_spaced(name)))

    def are(self, name: str) -> bool:
        return bool(self._whole.fullmatch(_spaced(name)) or self._whole.fullmatch(plain(name).replace("_", "")))


PHOTO = Words(
    "images? imgs? photos? pictures? pics? raw origin(?:al)?s? jpegimages jpe?gs? dataset rgb",
    "图片 图像 照片 原图 舌象 舌图",
)
ORIGINAL = Words("raw origin(?:al)?s?", "原图 原始")
MASK = Words(
    "masks? segs? segmentations? segmented gts? ground_?truths? labels? annotations? anns? annots? trimaps? labelme",
    "掩膜 掩模 掩码 蒙版 分割 标注 标签",
)
PICTURES_OF_RESULTS = Words(
    "docs? figs? figures? assets thumbs? thumbnails? previews? overlays? viz vis visuali[sz]ations? screenshots? plots?"
)
BATCH = Words(
    "batch part day week month visit session site cent(?:er|re) hospital clinic camera device dcim folder set upload "
    "data new old extra more misc other_photos",
    "批 医院 新建文件夹",
)
_PERSON = "subjects? subj sub patients? participants? persons? cases? volunteers? individuals? animal donor"
SUBJECT_FOLDER = Words(f"{_PERSON} p s pt id", "患者 病人 受试者 病例")

FILE_COLUMN = Words(
    "files? filenames? fname filepath paths? images? imagename imagepath imageid imgs? photos? pictures? pics?",
    "图片 图像 照片 文件 路径",
)
ID_COLUMN = Words("id sid uid no num number name code sample", "编号 序号 名称")
ROW_NUMBER = Words(r"unnamed\W*_?\d* index idx row level_0 #", "行号")
SUBJECT_COLUMN = Words(
    f"(?:{_PERSON})_?(?:id|no|number|num|code|name)? pid mrn group_?id",
    "(?:患者|病人|受试者|病例)(?:id|_id|编号|号|姓名)? 住院号 门诊号 病历号 姓名",
)
SPLIT_COLUMN = Words("(?:data_?)?split(?:_name)? partition subset", "划分 数据划分 数据集划分")
FOLD_COLUMN = Words("(?:k|cv|val)?_?folds?(?:_?id)?", "折 折数")
SEX_COLUMN = Words("sex gender", "性别")
AGE_COLUMN = Words("age(?:_?\\(?(?:in_)?y(?:ea)?r?s?\\)?|_approx)?", "年龄(?:\\(岁\\))?")
# These describe the person or the taking of the photo, and are never drafted as labels.
BACKGROUND = Words(
    "id age sex gender date time timestamp year notes? comments? remarks? description url path filename "
    "labell?er reviewer doctor reader operator photographer hospital clinic cent(?:er|re) camera device phone "
    "annotators? raters? batch visit session bmi ethnicity race mask",
    "年龄 性别 日期 时间 备注 说明 编号 序号 医生 医师 医院 设备 标注者 标注人 批次 身高 体重 民族 电话",
)
BACKGROUND_ALONE = Words("site source dataset name no height weight width channels format", "来源")
CLASS_COLUMN = Words("labels? class(?:es)? category target diagnosis dx tags? species breed", "标签 类别 分类 诊断")
COLOUR = Words("colou?rs?", "色")
SEVERITIES = [
    *("none", "no", "absent", "normal", "无", "正常"),
    *("slight", "light", "mild", "low", "轻", "轻度"),
    *("moderate", "medium", "中", "中度"),
    *("marked", "heavy", "severe", "high", "重", "重度"),
]

_SPLIT = re.compile(
    rf"(?:^|(?<=[\W_\d]))({'|'.join(sorted(SPLITS, key=len, reverse=True))})(?=$|[\W_\d]|set|data|im|mask|label)",
    re.IGNORECASE,
)


def split_word(name: str) -> str:
    """The part of a name such as `Train_images` or `val2017` that names a split, as written."""
    found = _SPLIT.findall(name)
    return found[0] if len({SPLITS[word.casefold()] for word in found}) == 1 else ""


def split_in(name: str) -> str:
    return SPLITS.get(split_word(name).casefold(), "")


def fold_in(name: str) -> int | None:
    found = re.search(r"fold[\W_]*(\d+)", name, re.IGNORECASE)
    return int(found[1]) if found else None


def _spaced(name: str) -> str:
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
