"""Notebook 07d says what the committed results show."""

from findings import result, says

VALUE = result("end_to_end").set_index(["metric", "dataset", "explainer"])["value"].sort_index()
LAYERS = ("last layer", "all layers")


def test_all_layers_are_the_more_faithful():
    last, whole = (VALUE["lds", layers] for layers in LAYERS)
    ceiling = VALUE["lds_ceiling", "all layers", "model"]
    assert whole.idxmax() == "if" and abs(whole["random"]) < 0.05 and 0.45 < whole["if"] / ceiling < 0.55
    assert 1.7 < whole["if"] / last["if"] < 2.4
    says("07d", "twice the LDS", f"IF an LDS of {last['if']:.2f}", f"it is about {whole['if']:.1f}, the best")
    says("07d", f"ceiling of {ceiling:.2f}", "about half of what any explainer could")


def test_outliers_take_over_whichever_layers_are_explained():
    for share in (VALUE["outlier_share", layers] for layers in LAYERS):
        assert share["if"] > 0.9 and abs(share["tracin"] - 2 / 3) < 0.06 and share["knn"] > 0.3
    assert VALUE["outlier_share", "all layers"][["rif", "rif_loss", "random"]].between(0.05, 0.17).all()
    popular = VALUE["top_popularity", "all layers"]
    assert popular["tracin"] > 0.5 and popular["rif"] < 0.1
    says("07d", "Over 90% of IF's examples", "two thirds of TracIn's", "over half of TracIn's")
    says("07d", f"in {round(popular['if'], 1):.0%} of IF's")


def test_the_digits_show_what_the_cosine_hides():
    cosine, same = VALUE["relevance", "all layers"].round(1), VALUE["same_digit", "all layers"]
    assert cosine["if"] == cosine["rif"] and 1.7 < same["rif"] / same["if"] < 2.4
    same = same.round(1)
    says(
        "07d",
        f"both score about {cosine['if']}",
        f"about {same['rif']:.0%} of the time, IF about {same['if']:.0%}, and chance {same['random']:.0%}",
    )
