"""The name of a kind of model, in words that a reader knows."""

from haogua.phrases import Phrase


def model_name(class_name: str) -> Phrase:
    """A name that fits inside a sentence, such as "a random forest". An unknown class keeps its own."""
    name = Phrase(f"model_names.{class_name.removesuffix('Classifier').removesuffix('Regressor')}")
    return name if name.exists() else Phrase("model_names.other", name=class_name)
