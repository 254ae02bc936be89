"""The large libraries that anchors and their figures use, and those that they do not load."""

import subprocess
import sys

from exemplars.anchors import MaskedWords, TextAnchorExplainer


def test_a_masked_language_model_offers_other_words(tmp_path):
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", "free", "prize", "cat", "dog"]
    BertTokenizer(vocab={word: k for k, word in enumerate(vocabulary)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    BertForMaskedLM(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(tmp_path)
    explainer = TextAnchorExplainer(
        lambda texts: ["spam"] * len(texts), ["free"], replacement=MaskedWords(str(tmp_path), count=5)
    )
    samples = explainer.sample(explainer.check("free prize", ["prize"]), 200)
    assert set(samples) == {"free prize", "prize prize", "cat prize", "dog prize"}


def test_importing_anchors_loads_no_learning_library():
    code = "import sys, exemplars.anchors; sys.exit(bool({'torch', 'sklearn', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_seaborn_loads_only_when_a_figure_needs_it():
    code = "import sys, exemplars.plots.anchors; sys.exit('seaborn' in sys.modules or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
