"""Each module here has a `SCENARIO`, and is thereby part of the seeds and of the crash sweep."""

import importlib
import pkgutil

SCENARIOS = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").SCENARIO
    for module in pkgutil.iter_modules(__path__)
}
