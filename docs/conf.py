"""The manual's site. Its source folder is the repository, so links work here as they do there."""

import logging
from importlib import metadata

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

# The theme's code styles would otherwise turn on every library's INFO messages.
logging.basicConfig(level=logging.WARNING)

project = "bayesrace"
release = metadata.version(project)
root_doc = "docs/index"
include_patterns = ["docs/*.md", "README.md", "CHANGELOG.md", "benchmarks/README.md"]
exclude_patterns = [".*", "**/.*", "build", "site"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 3

default_role = "literal"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_param = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_static_path = ["_static"]
html_css_files = ["math.css"]
html_copy_source = html_show_copyright = False
# Browsers draw MathML themselves, so the site needs no network.
html_math_renderer = "mathml"


def write_mathml(writer, node):
    writer.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
