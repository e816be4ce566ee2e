"""What people call their folders and columns."""

import re
from collections.abc import Collection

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
        spellings = _spaced(name), plain(name).replace("_", ""), re.sub(r"[\W_]", "", plain(name))
        return any(map(self._whole.fullmatch, spellings))


PHOTO = Words(
    "images? imgs? photos? pictures? pics? raw origin(?:al)?s? jpegimages jpe?gs? dataset rgb",
    "图片 图像 照片 原图 舌象 舌图",
)
ORIGINAL = Words("raw origin(?:al)?s? orig? orin org source src unprocessed uncropped", "原图 原始")
STAGE = Words(
    "crops? cropped cut cutouts? rois? resized? scaled aligned (?:pre_?)?processed normali[sz]ed corrected calibrated "
    "enhanced cleaned masked segmented padded gr[ae]y(?:scale)? aug augmented augmentations? compressed",
    "裁剪 剪裁 切割 预处理 处理后 校正 矫正 增强 扩增 归一化 缩放 抠图 分割后",
)
AUGMENTATION = Words(
    "aug augment(?:ed)? [hv]?flip(?:ped|[hvxy]|lr|ud)? mirror(?:ed)? rot(?:ated?|ation)? bright(?:er|ness)? darker "
    "contrast gamma clahe gauss(?:ian)? sharp(?:en(?:ed)?)? elastic affine translated? r(?:90|180|270) "
    "blur(?:red)? nois[ey] zoom(?:ed)? shift(?:ed)? shear(?:ed)? crop(?:ped)? resized? scaled? jitter copy",
    "副本 翻转 旋转 镜像 增强 扩增",
)
PREVIEW = Words("viz vis visuali[sz]ation overlay preview thumb thumbnail")
TONGUE = Words(
    "tongues? tongue_?(?:body|area|region|mask|outline|contour) whole_?tongue she_?tou she_?ti she tounge tonge lingua",
    "舌 舌头 舌体 舌部 舌面 全舌",
)
SIGN = Words(
    "cracks? cracked fissures? fissured spots? (?:tooth|teeth)_?marks? coating coat fur ecchymosis petechiae? ulcers? "
    "lesions? lie_?wen chi_?hen dian_?ci yu_?ban she_?tai tip root",
    "裂纹 齿痕 点刺 瘀 苔 溃疡 舌尖 舌根",
)
# Such a column is answered with yes or no, where "coating" may as well be thin or thick.
QUESTION = Words(
    "(?:has|is|any)_.+ .+_(?:present|presence|yn|yes_?no) (?:tongue_?)?(?:cracks?|cracked|fissures?|fissured|"
    "(?:red_?)?spots?|spotted|(?:tooth|teeth)_?mark(?:s|ed)?|ecchymosis|petechiae?|ulcers?|swollen|peeled)(?:_?tongue)?",
    "(?:裂纹|齿痕|点刺|瘀斑|瘀点|溃疡)舌? .*(?:是否|有无).*",
)
BACKDROP = Words("_*background_* bg _*ignore_* void", "背景")
AROUND = Words(
    f"{BACKDROP.pattern.replace('|', ' ')} (?:upper_?|lower_?)?lips? face mouth skin chin nose eyes? head person "
    "(?:colou?r_?)?(?:card|checker|chart) ruler",
    "唇 嘴唇 嘴 脸 人脸 面部 皮肤 牙齿 色卡",
)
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
VISIT = Words(
    r"visits? sessions? ses days? weeks? months? baseline follow_?up [vt]\d before after pre post",
    "第.+[次周天] 初诊 复诊 治疗[前后]",
)
CAMERA = Words(
    "img dsc[fn]? pxl dji gopr mvimg mmexport wx_?camera whatsapp screenshot capture frame scan untitled synthetic",
    "微信图片 截图 未命名",
)
_PERSON = "subjects? subj sub patients? participants? persons? cases? volunteers? individuals? animal donor"
PERSON = Words(_PERSON, "患者 病人 受试者 病例")
SUBJECT_FOLDER = Words(f"{_PERSON} p s pt id", "患者 病人 受试者 病例")
# The commonest Chinese ones that name no sign.
SURNAME = Words(
    "(?:zhang|wang|zhao|chen|zhou|liu|guo)[a-z]* (?:li|sun|zhu|lin|luo|gao|hu)_[a-z]{2,}",
    r"(?<![^\W\d_])[王李张刘陈杨赵周吴徐孙朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾董袁潘蒋蔡][^\W\d_a-z]{1,2}(?![^\W\d_])",
)

FILE_COLUMN = Words(
    "files? filenames? fname filepath paths? images? imagename imagepath imageid imgs? photos? pictures? pics?",
    "图片 图像 照片 文件 路径",
)
ID_COLUMN = Words("id sid uid no num number name code sample", "编号 序号 名称")
ROW_NUMBER = Words(r"unnamed\W*_?\d* index idx row level_0 #", "行号")
SUBJECT_COLUMN = Words(
    f"(?:{_PERSON})_?(?:u?id|no|nr|number|num|code|name|key|identifier)? pid mrn group_?id "
    "(?:anon[a-z]*|pseudo|unique|orig[a-z]*|study)_?(?:patient|subject|participant)_?id",
    "(?:患者|病人|受试者|病例|志愿者)(?:id|_id|编号|编码|代码|序号|号|姓名)? (?:住院号?|门诊号?|病历)+号 姓名",
)
# These name a subject too, unless a column above does, or every row has the same value.
RECORD_COLUMN = Words(
    "(?:record|study|sample|specimen|research|screening|enroll?ment|registration|encounter|admission|chart|pat|pt|"
    "medical_?record|inpatient|outpatient|user|client)_?(?:id|no|number|num|code) hospital_?(?:no|number) usubjid "
    "pt pat (?:f_?)?eid",
    "(?:病案|就诊|就诊卡|登记|档案|体检|身份证|样本|标本|研究|记录|入组|筛选|随机|住院|门诊|病历)_?(?:id|号|编号|号码)",
)
RATER = Words(
    "raters? annotators? readers? observers? experts? doctors? dr physicians? clinicians? practitioners? graders? "
    "reviewers? labell?ers? assessors? evaluators? judges? coders?",
    "医生 医师 大夫 专家 标注者 标注人 标注员 评分者 评分人 评价者 评估者 评定者 判读者",
)
RATER_COLUMN = Words(
    f"(?:{RATER.pattern})_?(?:id|no|name|code|initials|email|姓名|编号)? "
    "(?:completed|rated|labell?ed|annotated|read)_?by user_?(?:name)? worker_?(?:id)?",
    "(?:评分|评价|评估|评定|标注|判读|诊断|阅片)(?:医生|医师|专家|人员?)",
)
CONSENSUS = Words("consensus adjudicat(?:ed|ion|or) majority gold", "共识 仲裁 金标准")
VERSION = Words(
    "old new final v version copy backup bak draft corrected fixed revised updated", "旧 新 最终 副本 备份 修改"
)
TASK_COLUMN = Words("task attribute question item variable feature sign finding label", "项目 任务 属性 特征")
ANSWER_COLUMN = Words("value answer response result rating grade score present presence label", "值 结果 答案 取值")
TRAIN_AND_VALIDATION = Words("train(?:ing)?_?(?:and_|\\+)?val(?:id|idation)?")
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
NOTES = Words("notes? comments? remarks? description url path filename", "备注 说明")
# These could identify a person, however often their values repeat.
PERSONAL = Words(
    "(?:first|last|full|given|family|middle|maiden|nick|user|real|patient|subject|participant)_?name surname initials "
    "name_of_(?:the_)?(?:patient|subject|participant) "
    "contact guardian kin spouse employer we_?chat weixin wx qq whatsapp telegram skype facebook instagram twitter "
    "e_?mail tel telephone fax address addr street village post_?code postal zip(?:_?code)? plz gps latitude longitude "
    "lat lon lng ip imei dob birth(?:day|date)? ssn passport nhs insurance licen[cs]e id_?card national_?id account",
    "姓名 名字 昵称 联系 家属 监护人 工作单位 微信 邮箱 电话 手机号 地址 住址 住所 街道 门牌 邮编 邮政 经度 纬度 "
    "出生 生日 身份证 证件 护照 医保 社保 卡号 账号 電話 郵編 郵遞 身分證",
)
# These name a person or a record unless their values repeat, as those of "hospital name" and "room no" do.
IDENTIFYING = Words("s?id uid no num number code names? phone mobile", "编号 序号 名称 床号")
HISTORY = Words(
    "diabet(?:es|ic) t2dm? smok(?:ing|er|es) alcohol drink(?:ing|er) hypertension pregnan(?:t|cy) medications? fasting",
    "糖尿病 吸烟 饮酒 高血压 怀孕 妊娠 用药 空腹 病史",
)
REDCAP = Words(
    "redcap_.* event_name repeat_instrument repeat_instance data_access_group survey_identifier (?:.*_)?complete\\d*"
)
BOOKKEEPING = Words(
    f"{REDCAP.pattern.replace('|', ' ')} created_at updated_at predictions agreement _*ignore_* unlabell?ed occluded "
    "rotation difficult truncated iscrowd"
)
COORDINATE = Words("[xy]_?(?:min|max|center|centre|\\d)? [wh] bbox.*")
CLASS_COLUMN = Words("labels? class(?:es)? category target diagnosis dx tags? species breed", "标签 类别 分类 诊断")
LIST_COLUMN = Words("labels? class(?:es)? tags signs? choices? findings features attributes categories", "标签 特征")
NO_SIGN = Words("none nil nothing no_?(?:findings?|signs?)", "无 无异常")
NOT_ASSESSED = Words(
    "unk nk nd uncertain unsure unclear indeterminate ungradable not_?(?:sure|known|done|assessed|assessable|rated) "
    "cannot_?(?:tell|assess)",
    "不确定 不清楚 不明 未查 未评 未评估 未记录 无法判断 无法评估",
)
SHADE = Words(
    "pale pink red purple blue dark white yellow gr[ae]y black thin thick normal", "淡 红 紫 绛 青 薄 厚 正常"
)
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
    found = re.search(r"(?:fold|(?<![a-z])cv)[\W_]*(\d+)|第(\d+)折", name, re.IGNORECASE)
    return int(found[1] or found[2]) if found else None


def names_subject(column: str) -> bool:
    return SUBJECT_COLUMN.are(column) or RECORD_COLUMN.are(column)


def are_people(names: Collection[str]) -> bool:
    """Whether a third of these folders or cells bear a common surname, as those of Chinese patients do."""
    return sum(map(SURNAME.within, names)) >= max(2, len(names) / 3)


def checkbox_in(column: str) -> tuple[str, str] | None:
    """The field and the choice of a REDCap checkbox: `signs___1`, or `Signs (choice=Cracks)`."""
    found = re.fullmatch(r"(\w+?)___(\w+)", column) or re.fullmatch(r"(.+?)\s*\(choice='?(.+?)'?\)", column)
    return (found[1], found[2]) if found else None


def _spaced(name: str) -> str:
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
