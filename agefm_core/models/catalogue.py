"""Every model file the product can use: where its makers publish it, its hash and its terms."""

from agefm_core.models.weights import OWN_PACKAGE, WeightFile

_TAESD = "https://github.com/madebyollin/taesd/raw/5cccb12dc72074a4be35680c3b108548a7c69978"
_FOAMLIU = "https://github.com/foamliu/MobileFaceNet/raw/a6cc9032a659b615f477833e1a70b5e7931bcccc/weights"
_IDIAP = "https://gitlab.idiap.ch/bob/bob.paper.tbiom2023_edgeface/-/raw/5eeebb9a6dee6e533f3ce06ffebb2e6d30c2c9c7/checkpoints"
_SFHQ = "https://github.com/SelfishGene/SFHQ-dataset/raw/4c898bc7936c19c201a163c4d636943e80d7bc19/images"
_E4E = "https://github.com/omertov/encoder4editing/raw/99ea50578695d2e8a1cf7259d8ee89b23eea942b/editings/interfacegan_directions"
_DEEPFACE = "https://github.com/serengil/deepface_models/releases/download/v1.0"
_EDGEFACE_TERMS = "CC BY-NC-SA 4.0 (non-commercial)"


def _published(folder: str, name: str, licence: str, sha256: str | None) -> WeightFile:
    return WeightFile(name=name, url=f"{folder}/{name}", sha256=sha256, licence=licence)


def _dlib(name: str, licence: str, sha256: str) -> WeightFile:
    url = f"http://dlib.net/files/{name}.bz2"
    return WeightFile(name=name, url=url, sha256=sha256, licence=licence, package="face-recognition-models")


def _own(name: str, licence: str, sha256: str) -> WeightFile:
    return WeightFile(name=name, url="", sha256=sha256, licence=licence, package=OWN_PACKAGE)


STEP_RULE = _own(
    "step_rule.safetensors",
    "non-commercial: taught by EdgeFace, on research-only data",
    "49993212f5b528d2240570a6b0d19bd8605c30cb9be58c3cf8643613d69cb156",
)
GUARD = _own(
    "guard.safetensors",
    "non-commercial: trained on research-only data",
    "be8f4096a845c23ff2c3181f0fa64fd24232bd5e8b5cd764494107c5a2fb277c",
)
YUNET = _published(
    "https://huggingface.co/opencv/face_detection_yunet/resolve/3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    "face_detection_yunet_2023mar.onnx",
    "MIT",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
CENTERFACE = _published(
    "https://github.com/ORB-HD/deface/raw/09b670db307b970cff6fad1848cf04d5f0810ec4/deface",
    "centerface.onnx",
    "MIT",
    "09189deaaf8646c5c51a68447e3c744ea1e211798155d4728c20507b9f5aefbc",
)
HAIR = WeightFile(
    name="hair_segmentation.tflite",
    url="https://storage.googleapis.com/mediapipe-assets/models/hair_segmentation.tflite?generation=1782183352625668",
    sha256="d2c940c4fd80edeaf38f5d7387d1b4235ee320ed120080df67c663e749e77633",
    licence="Apache-2.0",
)
TAEF2_ENCODER = _published(
    _TAESD, "taef2_encoder.pth", "MIT", "10a4e1021e89d7551eaf161352da8dbd0b1aa83872ae28b150c1df1ce2f147b6"
)
TAEF2_DECODER = _published(
    _TAESD, "taef2_decoder.pth", "MIT", "0a44a31e1ae59eb9dbf9359d24942fd3ef5928162c1800d97a28c61d51be0ab5"
)
FACENET = WeightFile(
    name="20180408-102900-casia-webface.pt",
    url="https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/20180408-102900-casia-webface.pt",
    sha256=None,
    licence="MIT; trained on research-only data",
    other_names=("20180408-102900-casia-webface.safetensors",),
)
MOBILEFACENET = _published(
    _FOAMLIU,
    "mobilefacenet.pt",
    "Apache-2.0; trained on research-only data",
    "90a00ba1d8b0b688af3deb731ed53dca582e6106805d1bc3cfdef55f570493f4",
)
EDGEFACE_XS = _published(
    _IDIAP, "edgeface_xs_q.pt", _EDGEFACE_TERMS, "a31314377876ab9fa2a75e5638bc528efe79fd17d5c9c0a228fb7f846d7581a6"
)
EDGEFACE_XXS = _published(
    _IDIAP, "edgeface_xxs_q.pt", _EDGEFACE_TERMS, "46be7cc7e8d6e23501c0627fe5fbef101922ee9b85ccbef476987ab1a320b053"
)
DECOY_SHEET_3X6 = _published(
    _SFHQ, "SFHQ_sample_3x6.jpg", "MIT", "3ac8a0d6fc36b316f5e5454382c6dc8c3913d0c0960dc8d929703e10238029e9"
)
DECOY_SHEET_4X8 = _published(
    _SFHQ, "SFHQ_sample_4x8.jpg", "MIT", "9c7c9be40199f5628efd0c5baa44a2f856e7a728ac2532aba266dcc2416ed3b8"
)
VARIED_DECOY_SHEETS = tuple(
    _published(_SFHQ, f"SFHQ_variability_{name}.jpg", "MIT", sha256)
    for name, sha256 in {
        "age": "3096e194fa4e4e7dfbc5a893df9b6a57f1a07b906815ced7aa9998cb0b8108ce",
        "age_X_ethnicity_1": "e34646f6d09fdfba6c8b47f6d878b4d747d4b681f7c710cc66759f1478ede857",
        "age_X_ethnicity_2": "7d1fae55a31ffa14c16ab43dcc75a678861a71ff58de2008da554d2f6618a2f0",
        "ethnicity": "4bffebd2fb1b9a28690226e863ae084b39aaaeac829bcdc744f66f789dcc519f",
        "expression": "dd7d7e574d73e823dadcf67f8cce5ad7d7734d77c1bd1fec76682d5e764c2cc7",
        "hair_style": "beea2dd8deaad8cd053455648acb1aaa2b80d49369b0958701113d86cfb541ce",
    }.items()
)
SFACE_INT8 = _published(
    "https://github.com/opencv/opencv_zoo/raw/1091fb94a6cb8c3647a23d5cf938abe25eb2dfeb/models/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "Apache-2.0",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
DLIB_RESNET = _dlib(
    "dlib_face_recognition_resnet_model_v1.dat",
    "CC0-1.0",
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
)
DLIB_5_POINTS = _dlib(
    "shape_predictor_5_face_landmarks.dat",
    "CC0-1.0",
    "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
)
DLIB_68_POINTS = _dlib(
    "shape_predictor_68_face_landmarks.dat",
    "CC0-1.0; trained on non-commercial data",
    "fbdc2cb80eb9aa7a758672cbfdda32ba6300efe9b6e6c7a299ff7e736b11b92f",
)
FID_INCEPTION = _published(
    "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights",
    "pt_inception-2015-12-05-6726825d.pth",
    "Apache-2.0",
    "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
)
DINOV2_SMALL = WeightFile(
    name="dinov2-small.safetensors",
    url="https://huggingface.co/facebook/dinov2-small/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    licence="Apache-2.0",
)


def _on_drive(name: str, drive_id: str, licence: str, *other_names: str, within: str = "") -> WeightFile:
    """The authors publish no hash, so the loader checks every entry's name and shape."""
    url = f"https://drive.google.com/file/d/{drive_id}" + (within and f" ({within})")
    return WeightFile(name=name, url=url, sha256=None, licence=licence, other_names=other_names, by_hand=True)


def _amt_gan(name: str, *other_names: str) -> WeightFile:
    within = "AMT-GAN's assets.zip, under assets/models"
    return _on_drive(name, "1Vuek5-YTZlYGoeoqyM5DlvnaXMeii4O8", "academic research only", *other_names, within=within)


HFGI = _on_drive("ckpt.pt", "19y6pxOiJWB0NoG3fAZO9Eab66zkN9XIL", "none given; holds NVIDIA's non-commercial generator")
E4E = _on_drive(
    "e4e_ffhq_encode.pt", "1cUv_reLE6k3604or78EranS7XzuVMWeO", "MIT; holds NVIDIA's non-commercial generator"
)
BISENET = _on_drive("79999_iter.pth", "154JgKpzCPW82qINcVieuPH3fZ2e0P812", "MIT; trained on non-commercial data")
IRSE50 = _amt_gan("irse50.pth", "model_ir_se50.pth")
IR152 = _amt_gan("ir152.pth")
FACENET_VGGFACE2 = _amt_gan("facenet.pth")
MOBILEFACE = _amt_gan("mobile_face.pth")
AGE_DIRECTION = _published(_E4E, "age.pt", "MIT", "50074516b1629707d89b5e43d6b8abd1792212fa3b961a87a11323d6a5222ae0")
SMILE_DIRECTION = _published(
    _E4E, "smile.pt", "MIT", "817a7e732b59dee9eba862bec8bd7e8373568443bc9f9731a21cf9b0356f0653"
)

AURAFACE = _published(
    "https://huggingface.co/fal/AuraFace-v1/resolve/af6d057c9b0ec4071d4c49c80e3539258798b609",
    "glintr100.onnx",
    "Apache-2.0",
    "a7933ea5330113b01c9b60351d8f4c33003f145d8470ac5f0e52ee2effe25c60",
)
SFACE = _published(
    "https://huggingface.co/opencv/face_recognition_sface/resolve/3d7082438a6e4551e840c9b2bb60b71e8da4b524",
    "face_recognition_sface_2021dec.onnx",
    "Apache-2.0",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
DEEPFACE_ARCFACE = _published(_DEEPFACE, "arcface_weights.onnx", "MIT; trained on non-commercial data", None)
DEEPFACE_VGG_FACE = _published(_DEEPFACE, "vgg_face_weights.onnx", "non-commercial", None)
