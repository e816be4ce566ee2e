"""The Chinese for what prediction says of a photo in English."""

import re

# The problem and the remedy, by `Advice.code`.
ADVICE_IN_CHINESE = {
    "too_dark": ("照片过暗。", "请使用日光或白光灯。"),
    "too_bright": ("照片过曝。", "请降低曝光，或关闭闪光灯。"),
    "grey": ("照片没有颜色。", "请拍摄彩色照片，不要使用滤镜。"),
    "other_light": ("光线或相机色彩与训练照片不同。", "请使用相同的光线和相机，或用 mirnet adapt 使模型适应您的相机。"),
    "no_chart": ("训练照片含有色卡，此照片没有。", "请将色卡放在舌体旁边。"),
    "chart_ignored": ("模型是在其他光线下训练的，因此未使用色卡。", "请使用训练照片的光线，或用含色卡的照片重新训练。"),
    "cut_off": ("舌体未拍全。", "请在舌体四周留出空间。"),
    "too_small": ("舌体的像素过少。", "请靠近拍摄，或使用原始尺寸的照片。"),
    "blurred": ("照片模糊。", "请对焦于舌体，并保持相机稳定。"),
    "unfamiliar": ("照片与训练照片差异较大。", "请从正面拍摄完整、端正的舌体。若更换了相机，请使用 mirnet adapt。"),
    "no_tongue": ("未检测到舌体。", "请从正面近距离拍摄，拍全舌体。"),
    "unsure": ("看到了疑似舌体的区域，但不够清晰。", "请在均匀的光线下充分露出舌体。"),
    "odd_shape": ("检测到的区域不符合舌体的形状。", "请拍全舌体，且不要有遮挡。"),
}

_FILE_PROBLEMS = {
    r"holds ([\d,]+) frames": r"该文件含有 \1 帧，只读取了第一帧。请将每一帧另存为单独的文件。",
    r"limit of (\d+) megapixels": r"照片超过 \1 百万像素的上限。请另存一份较小的照片。",
    "format is not read": "不支持此格式。请另存为 JPEG 或 PNG。",
    "file is empty": "文件是空的。请从原件重新复制。",
    "truncated or damaged": "文件不完整或已损坏。请从原件重新复制。",
    "truncated, or not a": "文件不完整，或不是 JPEG、PNG、BMP、TIFF、WebP、HEIC 图像。",
}


def file_problem_in_chinese(sentence: str) -> str:
    """Why a file is unreadable, or that it has further frames. A rare reason keeps its English beside the advice."""
    for pattern, chinese in _FILE_PROBLEMS.items():
        if match := re.search(pattern, sentence):
            return match.expand(chinese)
    return f"请从原件另存为 JPEG 或 PNG。详情（英文）：{sentence}"
