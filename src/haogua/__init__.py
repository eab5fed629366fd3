"""Classical machine learning for real tables, with the working shown in English or Chinese."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0.dev0"

# Names load on first use, so that `haogua --help` doesn't wait for scikit-learn and Numba.
_NAMES_BY_MODULE = {
    "display.working": ["Working"],
    "errors": ["HaoguaError", "HaoguaWarning", "InputError", "ModelFileError"],
    "estimators.adaboost": ["AdaBoostClassifier", "AdaBoostRegressor"],
    "estimators.bagging": ["BaggingClassifier", "BaggingRegressor"],
    "estimators.bayesian": ["BayesianLinearRegression"],
    "estimators.boosting": ["GradientBoostingClassifier", "GradientBoostingRegressor"],
    "estimators.cart": ["DecisionTreeClassifier", "DecisionTreeRegressor"],
    "estimators.discretizer": ["Discretizer"],
    "estimators.distance": ["distance"],
    "estimators.features": ["FeatureBuilder"],
    "estimators.forest": ["RandomForestClassifier", "RandomForestRegressor"],
    "estimators.hurdle": ["HurdleRegressor"],
    "estimators.imputer": ["Imputer"],
    "estimators.kd_tree": ["KDTree"],
    "estimators.linear": ["Lasso", "LinearRegression", "Ridge"],
    "estimators.logistic": ["LogisticRegression"],
    "estimators.many_way": ["C45Classifier", "ID3Classifier"],
    "estimators.metric_learner": ["MetricLearner"],
    "estimators.naive_bayes": ["NaiveBayes"],
    "estimators.neighbors": ["KNeighborsClassifier", "KNeighborsRegressor"],
    "estimators.neural": ["MLPClassifier", "MLPRegressor"],
    "estimators.outliers": ["OutlierSmoother"],
    "estimators.priors": [
        "Flat",
        "HalfCauchy",
        "HalfNormal",
        "InverseGamma",
        "Laplace",
        "Normal",
        "StudentT",
        "Uniform",
    ],
    "estimators.resampling": ["ResampledClassifier"],
    "estimators.scaler": ["Scaler"],
    "estimators.svm": ["SVC", "SVR"],
    "estimators.voting": ["VotingClassifier", "VotingRegressor"],
    "storage.model_file": ["load", "save"],
    "tables.reading.read": ["read_table"],
    "validation.evaluation": ["evaluate"],
    "workflows.aggregate": ["aggregate"],
    "workflows.clean": ["clean"],
    "workflows.describe": ["describe"],
    "workflows.information": ["conditional_entropy", "entropy", "gain_ratio", "gini", "information_gain"],
    "workflows.regions": ["plot_decision_regions"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = ["datasets", *_MODULE_OF]  # noqa: PLE0604

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "datasets":
            return import_module("haogua.datasets")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'haogua' has no attribute {name!r}")
        return getattr(import_module(f"haogua.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted(__all__)
