"""The fixed list of estimators. A model file names a kind from this list, and never a class."""

from importlib import import_module
from typing import Any

# kind: (module, class)
CATALOGUE = {
    "adaboost_classifier": ("adaboost", "AdaBoostClassifier"),
    "adaboost_regressor": ("adaboost", "AdaBoostRegressor"),
    "agglomerative": ("agglomerative", "AgglomerativeClustering"),
    "auto_classifier": ("auto", "AutoClassifier"),
    "auto_regressor": ("auto", "AutoRegressor"),
    "bagging_classifier": ("bagging", "BaggingClassifier"),
    "bagging_regressor": ("bagging", "BaggingRegressor"),
    "bayesian_linear_regression": ("bayesian", "BayesianLinearRegression"),
    "boosting_classifier": ("boosting", "GradientBoostingClassifier"),
    "boosting_regressor": ("boosting", "GradientBoostingRegressor"),
    "c45_classifier": ("many_way", "C45Classifier"),
    "cart_classifier": ("cart", "DecisionTreeClassifier"),
    "cart_regressor": ("cart", "DecisionTreeRegressor"),
    "dbscan": ("dbscan", "DBSCAN"),
    "discretizer": ("discretizer", "Discretizer"),
    "embedded_selector": ("selection", "EmbeddedSelector"),
    "feature_builder": ("features", "FeatureBuilder"),
    "forest_classifier": ("forest", "RandomForestClassifier"),
    "forest_regressor": ("forest", "RandomForestRegressor"),
    "gaussian_mixture": ("mixture", "GaussianMixture"),
    "hurdle_regressor": ("hurdle", "HurdleRegressor"),
    "id3_classifier": ("many_way", "ID3Classifier"),
    "imputer": ("imputer", "Imputer"),
    "isomap": ("graph_maps", "Isomap"),
    "kmeans": ("kmeans", "KMeans"),
    "knn_classifier": ("neighbors", "KNeighborsClassifier"),
    "knn_regressor": ("neighbors", "KNeighborsRegressor"),
    "laplacian_eigenmaps": ("graph_maps", "LaplacianEigenmaps"),
    "las_vegas_wrapper": ("wrappers", "LasVegasWrapper"),
    "lasso": ("linear", "Lasso"),
    "lda": ("lda", "LinearDiscriminantAnalysis"),
    "linear_regression": ("linear", "LinearRegression"),
    "lle": ("graph_maps", "LocallyLinearEmbedding"),
    "logistic_regression": ("logistic", "LogisticRegression"),
    "mds": ("mds", "MDS"),
    "metric_learner": ("metric_learner", "MetricLearner"),
    "mlp_classifier": ("neural", "MLPClassifier"),
    "mlp_regressor": ("neural", "MLPRegressor"),
    "naive_bayes": ("naive_bayes", "NaiveBayes"),
    "outlier_smoother": ("outliers", "OutlierSmoother"),
    "pca": ("pca", "PCA"),
    "perceptron": ("perceptron", "Perceptron"),
    "relief": ("selection", "Relief"),
    "resampled_classifier": ("resampling", "ResampledClassifier"),
    "ridge": ("linear", "Ridge"),
    "scaler": ("scaler", "Scaler"),
    "stepwise_selector": ("wrappers", "StepwiseSelector"),
    "svm_classifier": ("svm", "SVC"),
    "svm_regressor": ("svm", "SVR"),
    "tsne": ("tsne", "TSNE"),
    "voting_classifier": ("voting", "VotingClassifier"),
    "voting_regressor": ("voting", "VotingRegressor"),
}
_KIND_OF_NAME = {name: kind for kind, (_, name) in CATALOGUE.items()}


def class_of_kind(kind: str) -> Any:
    module, name = CATALOGUE[kind]
    return getattr(import_module(f"haogua.estimators.{module}"), name)


def estimator_class(name: str) -> Any:
    return class_of_kind(_KIND_OF_NAME[name])


def kind_of(model: object) -> str | None:
    """None for anything else, a subclass included: a file couldn't bring back its behaviour."""
    kind = _KIND_OF_NAME.get(type(model).__name__)
    return kind if kind and type(model) is class_of_kind(kind) else None
