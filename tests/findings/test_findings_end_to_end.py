"""The numbers that notebook 07d states are those of its committed results."""

from findings import result, states

VALUE = result("end_to_end").set_index(["metric", "dataset", "explainer"])["value"].sort_index()
LAYERS = ("last layer", "all layers")


def test_all_layers_are_the_more_faithful():
    last, whole = (VALUE["lds", layers] for layers in LAYERS)
    ceiling = VALUE["lds_ceiling", "all layers", "model"]
    assert whole.idxmax() == "if" and abs(whole["random"]) < 0.05 and 0.45 < whole["if"] / ceiling < 0.55
    assert 1.7 < whole["if"] / last["if"] < 2.4
    states("07d", f"{last['if']:.2f}", f"{whole['if']:.1f}", under="faithful")
    states("07d", f"{ceiling:.2f}", under="faithful")


def test_outliers_take_over_whichever_layers_are_explained():
    for share in (VALUE["outlier_share", layers] for layers in LAYERS):
        assert share["if"] > 0.9 and abs(share["tracin"] - 2 / 3) < 0.06 and share["knn"] > 0.3
    assert VALUE["outlier_share", "all layers"][["rif", "rif_loss", "random"]].between(0.05, 0.17).all()
    popular = VALUE["top_popularity", "all layers"]
    assert popular["tracin"] > 0.5 and popular["rif"] < 0.1
    states("07d", "90%", under="take over")
    states("07d", f"{round(popular['if'], 1):.0%}", under="take over")


def test_the_digits_show_what_the_cosine_hides():
    cosine, same = VALUE["relevance", "all layers"].round(1), VALUE["same_digit", "all layers"]
    assert cosine["if"] == cosine["rif"] and 1.7 < same["rif"] / same["if"] < 2.4
    same = same.round(1)
    states("07d", cosine["if"], *(f"{same[name]:.0%}" for name in ("rif", "if", "random")))
