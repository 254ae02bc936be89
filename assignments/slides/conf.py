"""Sphinx's settings for the slides of the 90-minute class."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "exemplars"
extensions = ["myst_parser", "sphinx_revealjs", "sphinx.ext.mathjax", "sphinx-mathjax-offline", "from_notebooks"]

myst_enable_extensions = ["dollarmath", "colon_fence"]
myst_dmath_double_inline = True
html_copy_source = False

revealjs_style_theme = "white"  # most of the other themes fetch their fonts from the network
revealjs_static_path = ["static"]
revealjs_css_files = ["slides.css"]
revealjs_script_plugins = [{"name": "RevealNotes", "src": "revealjs/plugin/notes/notes.js"}]
revealjs_script_conf = {
    "width": 1280,
    "height": 720,
    "center": False,
    "controls": False,
    "display": "flex",  # so that a figure takes the room that the text leaves
    "hash": True,
    "navigationMode": "linear",  # so that the right arrow skips no slide
    "slideNumber": "c/t",
    "transition": "none",
}
