"""The one list of estimators, from which model files, `--model` and `Auto*` all take their classes.

It holds names and not classes, so that the command's help needn't import any. A model file stores an entry's key, its
*kind*, and never a class.
"""

from importlib import import_module
from typing import Any, Literal, NamedTuple, TypeAlias

Task: TypeAlias = Literal["classify", "regress"]


class Entry(NamedTuple):
    module: str
    """Within `haogua.estimators`."""
    class_name: str
    model: str | None = None
    """Its name in `--model`. A classifier and a regressor may share one."""
    task: Task | None = None


CATALOGUE = {
    "auto_classifier": Entry("auto.estimators", "AutoClassifier", "auto", "classify"),
    "auto_regressor": Entry("auto.estimators", "AutoRegressor", "auto", "regress"),
    "boosting_classifier": Entry("boosting.gradient_boosting", "GradientBoostingClassifier", "boosting", "classify"),
    "boosting_regressor": Entry("boosting.gradient_boosting", "GradientBoostingRegressor", "boosting", "regress"),
    "forest_classifier": Entry("forest.random_forest", "RandomForestClassifier", "forest", "classify"),
    "forest_regressor": Entry("forest.random_forest", "RandomForestRegressor", "forest", "regress"),
    "extra_trees_classifier": Entry("forest.extra_trees", "ExtraTreesClassifier", "extra-trees", "classify"),
    "extra_trees_regressor": Entry("forest.extra_trees", "ExtraTreesRegressor", "extra-trees", "regress"),
    "linear_regression": Entry("linear.regression", "LinearRegression", "linear", "regress"),
    "ridge": Entry("linear.regression", "Ridge", "ridge", "regress"),
    "lasso": Entry("linear.regression", "Lasso", "lasso", "regress"),
    "elastic_net": Entry("linear.regression", "ElasticNet", "elastic-net", "regress"),
    "poisson_regressor": Entry("linear.glm", "PoissonRegressor", "poisson", "regress"),
    "gamma_regressor": Entry("linear.glm", "GammaRegressor", "gamma", "regress"),
    "tweedie_regressor": Entry("linear.glm", "TweedieRegressor", "tweedie", "regress"),
    "logistic_regression": Entry("linear.logistic", "LogisticRegression", "logistic", "classify"),
    "scorecard": Entry("scorecard.classifier", "ScorecardClassifier", "scorecard", "classify"),
    "knn_classifier": Entry("neighbors.knn", "KNeighborsClassifier", "knn", "classify"),
    "knn_regressor": Entry("neighbors.knn", "KNeighborsRegressor", "knn", "regress"),
    "naive_bayes": Entry("naive_bayes.classifier", "NaiveBayes", "naive-bayes", "classify"),
    "multinomial_nb": Entry("naive_bayes.multinomial", "MultinomialNB"),
    "id3_classifier": Entry("tree.c45", "ID3Classifier", "id3", "classify"),
    "c45_classifier": Entry("tree.c45", "C45Classifier", "c45", "classify"),
    "cart_classifier": Entry("tree.cart", "DecisionTreeClassifier", "cart", "classify"),
    "cart_regressor": Entry("tree.cart", "DecisionTreeRegressor", "cart", "regress"),
    "bayesian_linear_regression": Entry("bayesian.regression", "BayesianLinearRegression", "bayes", "regress"),
    "svm_classifier": Entry("svm.svc_svr", "SVC", "svm", "classify"),
    "svm_regressor": Entry("svm.svc_svr", "SVR", "svm", "regress"),
    "mlp_classifier": Entry("neural.mlp", "MLPClassifier", "mlp", "classify"),
    "mlp_regressor": Entry("neural.mlp", "MLPRegressor", "mlp", "regress"),
    "bagging_classifier": Entry("ensemble.bagging", "BaggingClassifier", "bagging", "classify"),
    "bagging_regressor": Entry("ensemble.bagging", "BaggingRegressor", "bagging", "regress"),
    "adaboost_classifier": Entry("ensemble.adaboost", "AdaBoostClassifier", "adaboost", "classify"),
    "adaboost_regressor": Entry("ensemble.adaboost", "AdaBoostRegressor", "adaboost", "regress"),
    "hurdle_regressor": Entry("ensemble.hurdle", "HurdleRegressor", "hurdle", "regress"),
    "lda": Entry("decomposition.lda", "LinearDiscriminantAnalysis", "lda", "classify"),
    "agglomerative": Entry("cluster.agglomerative", "AgglomerativeClustering"),
    "dbscan": Entry("cluster.dbscan", "DBSCAN"),
    "kmeans": Entry("cluster.kmeans", "KMeans"),
    "gaussian_mixture": Entry("cluster.mixture", "GaussianMixture"),
    "pca": Entry("decomposition.pca", "PCA"),
    "resampled_classifier": Entry("ensemble.resampling", "ResampledClassifier"),
    "engineered_classifier": Entry("ensemble.engineered", "EngineeredClassifier"),
    "engineered_regressor": Entry("ensemble.engineered", "EngineeredRegressor"),
    "voting_classifier": Entry("ensemble.voting", "VotingClassifier"),
    "voting_regressor": Entry("ensemble.voting", "VotingRegressor"),
    "embedded_selector": Entry("feature_selection.selectors", "EmbeddedSelector"),
    "select_from_model": Entry("feature_selection.from_model", "SelectFromModel"),
    "rfe": Entry("feature_selection.from_model", "RFE"),
    "relief": Entry("feature_selection.selectors", "Relief"),
    "las_vegas_wrapper": Entry("feature_selection.wrappers", "LasVegasWrapper"),
    "stepwise_selector": Entry("feature_selection.wrappers", "StepwiseSelector"),
    "perceptron": Entry("linear.perceptron", "Perceptron"),
    "isomap": Entry("manifold.graph_embeddings", "Isomap"),
    "laplacian_eigenmaps": Entry("manifold.graph_embeddings", "LaplacianEigenmaps"),
    "lle": Entry("manifold.graph_embeddings", "LocallyLinearEmbedding"),
    "mds": Entry("manifold.mds", "MDS"),
    "tsne": Entry("manifold.tsne", "TSNE"),
    "metric_learner": Entry("neighbors.metric_learner", "MetricLearner"),
    "discretizer": Entry("preprocessing.discretizer", "Discretizer"),
    "feature_builder": Entry("preprocessing.features", "FeatureBuilder"),
    "imputer": Entry("preprocessing.imputer", "Imputer"),
    "outlier_smoother": Entry("preprocessing.outliers", "OutlierSmoother"),
    "scaler": Entry("preprocessing.scaler", "Scaler"),
}
_KIND_OF_NAME = {entry.class_name: kind for kind, entry in CATALOGUE.items()}

MODELS: dict[str, dict[Task, str]] = {
    entry.model: {each.task: each.class_name for each in CATALOGUE.values() if each.task and each.model == entry.model}
    for entry in CATALOGUE.values()
    if entry.model
}
"""For each value of `--model`, the name of its class for each task."""


def class_of_kind(kind: str) -> Any:
    entry = CATALOGUE[kind]
    return getattr(import_module(f"haogua.estimators.{entry.module}"), entry.class_name)


def estimator_class(name: str) -> Any:
    return class_of_kind(_KIND_OF_NAME[name])


def kind_of(model: object) -> str | None:
    """A model's key in the catalogue, or None. A subclass has none, since a file couldn't restore its behaviour."""
    kind = _KIND_OF_NAME.get(type(model).__name__)
    return kind if kind and type(model) is class_of_kind(kind) else None
