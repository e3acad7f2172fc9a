"""Running, comparing, lowering and quantizing."""

from pathlib import Path

import graphdef
import numpy as np
import pytest

DENSE = Path(__file__).parents[2] / "testdata/freeze/dense"
FEATURES = np.array([[1, 2, 3], [0.5, -1, 0]], np.float32)


def test_a_run_gives_what_numpy_computes():
    model = graphdef.load(DENSE)
    [kernel] = [value for value in model.weights.values() if value.ndim == 2]
    odds = np.exp(FEATURES @ kernel + model.weights["bias"])
    np.testing.assert_allclose(model.run({"features": FEATURES})["scores"], odds / odds.sum(1, keepdims=True), 1e-6)


def test_a_comparison_tells_other_answers():
    frozen = graphdef.load(DENSE).freeze()
    assert graphdef.diff(DENSE, frozen, run=True, feeds={"features": FEATURES})["same"]
    rough = graphdef.load(DENSE).quantize({"features": FEATURES})
    assert not graphdef.diff(DENSE, rough, run=True, feeds={"features": FEATURES}, tolerance=1e-7)["same"]


def test_stablehlo_has_no_op_of_tensorflow():
    mlir = graphdef.load(DENSE).to_mlir(stablehlo=True)
    assert "stablehlo.dot_general" in mlir and '"tf.' not in mlir


def test_quantizing_reports_its_error():
    report = graphdef.load(DENSE).quantize({"features": FEATURES}, method="min-max").quantize_report
    assert report["outputs"][0]["snr_db"] > 40 and len(report["layers"]) == 1
    with pytest.warns(graphdef.ModelWarning, match="small weights stay float"):
        graphdef.load(DENSE).quantize()


def test_a_frozen_model_runs_to_the_outputs_that_it_was_cut_to():
    frozen = graphdef.load(DENSE).freeze(outputs=["scores", "matmul"])
    assert list(frozen.run({"features": FEATURES})) == ["scores", "matmul"]
    compared = graphdef.diff(frozen, frozen, run=True, feeds={"features": FEATURES})["outputs"]
    assert [output["name"] for output in compared] == ["scores", "matmul"]
    with pytest.warns(graphdef.ModelWarning, match="no signature"):
        assert list(frozen.simplify().run({"features": FEATURES})) == ["scores"]


def test_numpys_default_floats_are_rounded_to_the_inputs():
    model, wide = graphdef.load(DENSE), np.random.default_rng(0).random((2, 3))
    assert (model.run({"features": wide})["scores"] == model.run({"features": wide.astype("f4")})["scores"]).all()
