"""What the site needs that _config.yml cannot express."""

import os
import shutil
import time
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import nbformat
from docutils import nodes
from hatchling.builders.wheel import WheelBuilder
from joblib import Parallel, cpu_count, delayed
from nbclient.exceptions import CellExecutionError
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.util.logging import getLogger

from chapter_settings import KERNEL_START, execute
from reader_copies import printed, write_copies

NOTEBOOKS = "_sources/book"
ARCHIVE = "cmdp-notebooks.zip"
MOST_KERNELS = 4  # more would all compile the same functions, and then wait for the longest chapter

PREFACE = """\
> **To run this chapter** of *{title}* you need its package, `cmdp`. If `import cmdp` fails, \
{how} run this in a new cell:
>
> `%pip install "{requirement}"`
>
> The package named `cmdp` on PyPI is another one. The numbers in the text are those of the \
settings as shipped, and a rerun prints the numbers of yours. Links to other chapters work when \
their notebooks are in this folder; the site offers them all as `{archive}`.\
"""


def choose_outputs(app: Sphinx, config: Config) -> None:
    """`make quick` asks for the stored outputs. MyST-NB would rerun one chapter at a time."""
    if os.environ.get("BOOK_STORED_OUTPUTS"):
        config.nb_execution_mode = "off"
    elif config.nb_execution_mode == "force":
        config.nb_execution_mode = "off"
        app.connect("env-before-read-docs", run_chapters)


def run_chapters(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    """Run the chapters side by side, and have Sphinx read the results in place of their files."""
    paths = {page: Path(env.doc2path(page)) for page in pages}
    # The longest ones come late in the alphabet, and must not be the last to start.
    chapters = sorted((page for page in pages if paths[page].suffix == ".ipynb"), reverse=True)
    kernels = Parallel(min(cpu_count(), MOST_KERNELS), "threading", batch_size=1)
    results = kernels(delayed(run_chapter)(paths[page]) for page in chapters)
    texts = dict(zip(chapters, results, strict=True))

    def use_result(app: Sphinx, page: str, source: list[str]) -> None:
        source[0] = texts.get(page, source[0])

    app.connect("source-read", use_result)


def run_chapter(path: Path) -> str:
    """The notebook with new outputs. A failed cell gives a warning, which fails the build."""
    notebook, began, log = nbformat.read(path, as_version=4), time.monotonic(), getLogger(__name__)
    try:
        execute(notebook, path.parent, OPENBLAS_NUM_THREADS="1")
        log.info(f"{path}: Executed notebook in {time.monotonic() - began:.0f} seconds")
    except CellExecutionError as error:
        log.warning(f"{path}: Executing notebook failed: {error}")
    return nbformat.writes(notebook)


def link_repository(app: Sphinx, config: Config) -> None:
    """The repository's address turns on the buttons that need it."""
    options = config.html_theme_options
    if options["repository_url"]:
        options.update(use_repository_button=True, use_source_button=True, use_issues_button=True)
    else:
        options["launch_buttons"] = {}


def number_cells(app: Sphinx, tree: nodes.document) -> None:
    """Mark each code cell with its place in the notebook, for the reader's copy to find it by."""
    for node in tree.findall(nodes.container):
        if node.get("nb_element") == "cell_code":
            node["classes"].append(f"cell-{node['cell_index']}")


def quoted(app: Sphinx, page: str) -> list[str]:
    """The names of the numbers that `quote` gave to a page's text."""
    return app.env.nb_metadata[page].get("glue", [])


def join_printed(app: Sphinx, tree: nodes.document) -> None:
    """Show what a cell printed as one block, without the working of `quote`.

    MyST-NB can join a kernel's pieces too, but it breaks lines, and repeats them in its notebook.
    """
    for box in list(tree.findall(nodes.container)):
        if box.get("nb_element") != "cell_code_output":
            continue
        pieces = [node for node in box if "stream" in node["classes"]]
        for piece in pieces:
            box.remove(piece)
        if text := printed([piece.astext() for piece in pieces], quoted(app, app.env.docname)):
            box.insert(0, nodes.literal_block(text, text, **pieces[0].attributes))
        if not box.children:
            box.parent.remove(box)


def name_sources(app: Sphinx, tree: nodes.document) -> None:
    """Say above each listing taken from the package which file it comes from."""
    for listing in list(tree.findall(nodes.literal_block)):
        path = Path(listing.get("source", "")).resolve()
        if path.suffix == ".py":
            name = path.relative_to(app.srcdir).as_posix()
            title = nodes.paragraph("", "From the package, ", nodes.literal(name, name))
            box = nodes.container(classes=["package-source"])
            listing.parent.replace(listing, box)
            box.extend([title, listing])


def build_wheel(app: Sphinx) -> None:
    if app.builder.format == "html":
        builder = WheelBuilder(str(app.srcdir))
        (wheel,) = builder.build(directory=str(app.outdir), versions=["standard"])
        app.config.html_context.update(wheel=Path(wheel).name, archive=ARCHIVE)


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """The book has no live kernel, and Thebe's scripts throw an error on every page."""
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename}{s.attributes}".lower()]


def offer_copies(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """The download and launch buttons give the reader's copy of a page, not its source."""
    name = f"{Path(page).name}.ipynb"
    for group in context["header_buttons"]:
        if group["label"] == "download-buttons":
            download, printing = group["buttons"]
            url = context["pathto"](f"{NOTEBOOKS}/{name}", 1)
            download.update(url=url, text=".ipynb", tooltip="Download as a notebook")
            printing.update(text="Print", tooltip="Print this page")
        if group["label"] == "launch-buttons":
            for button in group["buttons"]:  # .binder/postBuild makes this folder
                button["url"] = button["url"].replace(f"{page}.ipynb", f"notebooks/{name}")


def preface(config: Config) -> str:
    """What a chapter's copy says about getting the package."""
    wheel, repository = config.html_context["wheel"], config.html_theme_options["repository_url"]
    if repository:
        how, requirement = "", f"cmdp-book[chapters] @ git+{repository}"
    else:
        how = f"download `{wheel}` from the site's sidebar, put it beside this notebook, and"
        requirement = f"./{wheel}[chapters]"
    return PREFACE.format(
        title=config.html_title, how=how, requirement=requirement, archive=ARCHIVE
    )


def write_downloads(app: Sphinx, error: Exception | None) -> None:
    """Write the reader's copies, and an archive of them with the wheel and the licence."""
    if error or app.builder.format != "html":
        return
    site = Path(app.outdir)
    pages = {site / f"{name}.html": quoted(app, name) for name in sorted(app.env.found_docs)}
    executed = Path(app.env.mystnb_config.output_folder) / "book"
    write_copies(pages, executed, site / NOTEBOOKS, preface(app.config))
    licence = shutil.copy(app.srcdir / "LICENSE", site / "LICENSE.txt")
    files = [*(site / NOTEBOOKS).glob("*.ipynb"), site / app.config.html_context["wheel"], licence]
    with ZipFile(site / ARCHIVE, "w", ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, f"{Path(ARCHIVE).stem}/{file.name}")


def setup(app: Sphinx) -> dict[str, bool]:
    os.environ.update(TQDM_DISABLE="1", PYTHONSTARTUP=KERNEL_START)
    app.connect("config-inited", choose_outputs)
    app.connect("config-inited", link_repository)
    app.connect("builder-inited", build_wheel)
    app.connect("doctree-read", number_cells)
    app.connect("doctree-read", join_printed)
    app.connect("doctree-read", name_sources)
    app.connect("html-page-context", drop_thebe, priority=900)
    app.connect("html-page-context", offer_copies, priority=900)
    app.connect("build-finished", write_downloads)
    return {"parallel_read_safe": True}
