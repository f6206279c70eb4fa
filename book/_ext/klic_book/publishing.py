"""What a publisher chooses: the site's and repository's addresses, and whether solutions show."""

import os
from pathlib import Path

import yaml
from sphinx.application import Sphinx
from sphinx.config import Config


def set_site_address(app: Sphinx, config: Config) -> None:
    config.html_baseurl = os.environ.get("BOOK_SITE_URL") or config.html_baseurl


def link_repository(app: Sphinx, config: Config) -> None:
    if url := os.environ.get("BOOK_REPOSITORY_URL"):
        config.html_theme_options.update(
            repository_url=url.rstrip("/"),
            repository_branch=os.environ.get("BOOK_REPOSITORY_BRANCH", "main"),
            use_repository_button=True,
            use_issues_button=True,
            launch_buttons={
                "binderhub_url": "https://mybinder.org",
                "notebook_interface": "jupyterlab",
            },
        )


def launch_built_notebook(
    app: Sphinx, page: str, template: str, context: dict, doctree: object
) -> None:
    # binder/postBuild builds the book, so Binder can open the notebook rather than its source.
    for group in context.get("header_buttons", ()):
        if group["label"] == "launch-buttons":
            for button in group["buttons"]:
                built = f"_build/html/_sources/{page}.ipynb"
                button["url"] = button["url"].replace(f"{page}.md", built)


def withhold_solutions(app: Sphinx, config: Config) -> None:
    if config.publish_solutions:
        return
    toc = yaml.safe_load(Path(app.srcdir, config.external_toc_path).read_text("utf-8"))
    toc["parts"] = [part for part in toc["parts"] if part["caption"] != "Solutions"]
    shorter = app.doctreedir / "_toc.yml"
    shorter.parent.mkdir(parents=True, exist_ok=True)
    shorter.write_text(yaml.safe_dump(toc), "utf-8")
    config.external_toc_path = str(shorter)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("publish_solutions", False, "env", bool)
    app.connect("config-inited", set_site_address)
    app.connect("config-inited", link_repository)
    app.connect("config-inited", withhold_solutions)
    app.connect("html-page-context", launch_built_notebook, priority=900)
    return {"parallel_read_safe": True}
