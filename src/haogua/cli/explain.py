"""`haogua explain`."""

from functools import partial

from haogua.cli.console import Console
from haogua.cli.options import AsJson, ModelFile, Page
from haogua.workflows.models import final_step
from haogua.workflows.outputs import check_page


def explain(model_file: ModelFile, page: Page = None, as_json: AsJson = False, *, console: Console) -> None:
    check_page(page, inputs=[model_file])

    from haogua.storage.model_file import load

    working = final_step(load(model_file)).explain()
    console.deliver(working, page, partial(working.to_dict, console.lang) if as_json else None)
