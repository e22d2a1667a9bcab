"""Each module here has a `SCENE`, and is thereby part of the seeds and of the crash sweep."""

import importlib
import pkgutil

SCENES = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").SCENE
    for module in pkgutil.iter_modules(__path__)
}
