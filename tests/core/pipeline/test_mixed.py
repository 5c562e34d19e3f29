from agefm_core.options import Options
from agefm_core.pipeline.protector import Protector
from agefm_core.samples import sample_path


def test_an_onnx_model_has_the_role_that_the_settings_give_it(model_dir):
    def protect(role):
        mine = {"role": role, "file": model_dir / "MobileFaceNet.onnx", "channels": "rgb", "mean": 115, "std": 58}
        options = Options(pack="builtin", recognisers={"mine": mine}, thresholds={"mine": limit}, on_weak="keep")
        (result,) = Protector(options).protect([("a.png", sample_path("astronaut").read_bytes())])
        (face,) = result.faces
        assert [(score.recogniser, score.role) for score in face.scores] == [("dlib", "surrogate"), ("mine", role)]
        return result.status, face.scores[1].original_similarity

    limit = 0.1
    (ignored, unguided), (passed, guided) = protect("held_out"), protect("surrogate")
    assert ignored == passed == "protected"
    assert guided < limit < unguided
    limit = -0.9
    assert protect("checker")[0] == "weak"
