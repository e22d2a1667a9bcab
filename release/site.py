"""A hook of MkDocs, which gives the site the repository's own layout so that a link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
PUBLISHED = ("*.md", "LICENSE", "docs/**/*.*", "charts/moorage/*.*", "charts/moorage/templates/rbac.yaml")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [each for each in files if each.src_dir != config.docs_dir]
    paths = sorted(path.relative_to(ROOT).as_posix() for pattern in PUBLISHED for path in ROOT.glob(pattern))
    return Files(
        [*theme, *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths)]
    )
